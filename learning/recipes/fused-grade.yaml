version: 1
description: The grade of a palsy, by the stacked classifiers of Gogu and Sathe (2024) over windows of a video.
graph: gogu
classes:
  mild: "*_mild"
  moderate: "*_moderate"
  severe: "*_severe"
mirror: if_one_sided
twins: {d1: d13, d2: d14, d3: d15, d4: d16, d5: d17, d6: d18, d7: d19, d9: d20, d10: d21, 19: 24, 38: 44, 48: 54}
missing_is_zero: ["*_skewness", "*_kurtosis"]
features:
  fused: "*"
  landmarks: ["d[0-9]*", "displacement_*", "velocity_*", "acceleration_*", "area_*"]
  action_units: "au*"
  eye_movement: ["gaze_*", "blinks_*"]
preparations:
  correlation_and_pca: [standardise, {correlation: 0.9}, {pca: 0.95}]
  raw: [standardise]
  correlation: [standardise, {correlation: 0.9}]
  pca: [standardise, {pca: 0.95}]
classifiers:
  stack:
    type: stack
    members:
      svm: &svm {type: svm, c: [1, 10, 100], gamma: [0.0003, 0.001, 0.003, 0.01]}
      logistic: &logistic {type: logistic, c: [0.01, 0.1, 1]}
  svm: *svm
  logistic: *logistic
  tree: {type: tree, depth: [3, 10]}
  bayes: {type: bayes}
