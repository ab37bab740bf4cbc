version: 1
description: The graph `gaber`, with the eye curves of Feng et al. (2020) for each frame.
include: gaber
params:
  classifier: {help: "A model of the recipe eye-score, from `hemiflow train`"}
nodes:
  eye_curves: {type: feng, in: face}
  eye_curves_csv: {type: csv, in: eye_curves, path: "${out}/eye_curves.csv", decimals: 4}
output: features
