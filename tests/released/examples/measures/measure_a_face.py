from hemiflow.face.measures import CHANNELS, FacialMeasures
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject
from hemiflow.face.tracking.tracker import FaceTracker

face = FaceTracker().track(Simulation(Subject("left")).frame(0.0))
measures = FacialMeasures()
values = dict(zip((name for name, unit in CHANNELS), measures.measure(face)))
placed, fault = measures.place(face)
print(values["asymmetry_mouth_corner_y_mm"], placed.points_mm[291])
