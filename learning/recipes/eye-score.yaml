version: 1
description: The FNGS 2.0 eye score, 1 to 6, from the difference between the eyes' curves (Feng et al., 2020).
graph: feng
label: [eye_score, label]
scores: true
repeats: 3
features:
  frechet: ear_frechet
  largest_difference: ear_largest_difference
preparations:
  standardised: [standardise]
classifiers:
  logistic: {type: logistic, c: [10, 100, 1000]}
  tree: {type: tree, depth: [3, 4]}
