version: 1
description: The 29 symmetry features of Parra-Dominguez et al. (2022) for each frame or photo, and their predicted class.
include: monitor
params:
  classifier: {help: "A model of the recipe symmetry-29, from `hemiflow train`", default: null}
  level: {help: "The reference that is first rotated to horizontal: eyes or jaw", default: eyes}
  serve: {default: live}
nodes:
  features: {type: parra_features, in: [face, measures], level: "${level}"}
  features_csv: {type: csv, in: features, path: "${out}/features.csv"}
  classify: {type: classify, in: features, model: "${classifier}", when_set: "${classifier}"}
  classes_csv: {type: csv, in: classify, path: "${out}/classes.csv", decimals: 4}
  verdicts_csv: {type: csv, in: classify.verdicts, path: "${out}/verdicts.csv", decimals: 4}
output: features
