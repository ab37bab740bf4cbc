from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject

simulation = Simulation(Subject("right", strength=0.25, seed=3), examination(["rest", "smile"]))
frame = simulation.frame(4.5)
print(simulation.truth(4.5)["mouth_corner_y_right_mm"])
