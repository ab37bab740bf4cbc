from hemiflow.face.examination.examiner import Examiner
from hemiflow.face.movements import Step

examiner = Examiner()
for face in faces:
    examiner.add_face(face)  # or add_units(time, seventeen_values)
result = examiner.result([Step("rest", 0, 3), Step("brow_raise", 3, 6), Step("smile", 6, 9)])  # or None
