version: 1
description: The 29 symmetry features of Parra-Dominguez et al. (2022), on photos or single frames.
graph: parra
# The features measure the magnitude of asymmetry and not its side, so left and right labels are merged.
classes:
  mild: [left_mild, right_mild]
  moderate: [left_moderate, right_moderate]
  severe: [left_severe, right_severe]
  palsy: [left, right]
rotations: [-10, 10]
repeats: 3
features:
  face: "f*"
  eyes: ["f?", f10, f11, f12, f13, f22, f23, f25, f26, f27]
  mouth: ["f1[4-9]", "f2?"]
preparations:
  scaled: [clip, range]
classifiers:
  svm: {type: svm, c: [1, 10, 100], gamma: [0.01, 0.03, 0.1, 0.3]}
  mlp: {type: mlp, hidden: 59, epochs: 50}
  knn: {type: knn, neighbours: 1, distance: [euclidean, manhattan]}
  logistic: {type: logistic, c: [1, 100]}
full:
  repeats: 10
  classifiers:
    svm: {type: svm, c: [1, 10, 100, 1000], gamma: [0.001, 0.01, 0.03, 0.1, 0.3, 1]}
    mlp: {type: mlp, hidden: 59, epochs: 500}
    logistic: {type: logistic, c: [0.1, 1, 100, 1e8]}
