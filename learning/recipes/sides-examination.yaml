version: 1
description: Each side's travel in an examination, learnt from every subject and their mirror image.
graph: gaber
mirror: true
repeats: 3
features:
  sides: ["travel_*", "remaining_gap_*", "asymmetry_*"]
  shares: "asymmetry_*_share"
classifiers:
  svm: {type: svm, c: [1, 10, 100], gamma: [0.01, 0.03, 0.1, 0.3]}
  logistic: {type: logistic, c: [1, 10, 100]}
