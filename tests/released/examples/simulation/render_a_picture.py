from hemiflow.face.simulation.expression import Expression, Half, Pose
from hemiflow.face.simulation.renderer import Renderer
from hemiflow.face.simulation.subject import Subject

renderer = Renderer(seed=0, size=(480, 640))
prompt = renderer.picture(Subject("none").expression("whistle"))
two_mm = Expression(left=renderer.lids_apart(2.0), right=Half(eye_closure=1))
rgb = renderer.picture(two_mm, Pose(yaw=10))
