version: 1
description: Each side's millimetres in a photo or a single frame, learnt from every face and its mirror image.
graph: sides
mirror: true
repeats: 3
features:
  sides: ["*_left*", "*_right*", "asymmetry_*", "size_*", "mouth_*"]
classifiers:
  svm: {type: svm, c: [1, 10, 100], gamma: [0.001, 0.003, 0.01, 0.03]}
  logistic: {type: logistic, c: [0.1, 1, 10]}
