version: 1
description: The graph `assess`, with the 41 features of Gaber et al. (2022) and the other examination features as CSV.
include: assess
params:
  classifier: {help: "A model of the recipe fau-ensemble or sides-examination, from `hemiflow train`"}
nodes:
  features: {type: examination_features, in: examination}
  features_csv: {type: csv, in: features, path: "${out}/features.csv"}
output: features
