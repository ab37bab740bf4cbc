version: 1
description: Each animation unit's change from the first second, and the predicted movement (Gaber et al., 2022).
include: monitor
params:
  classifier: {help: "A model of the recipe movement, from `hemiflow train`", default: null}
  serve: {default: live}
nodes:
  moved_units: {type: animation_units, in: [face, "video.units?"]}
  features: {type: baseline, in: moved_units, channels: "au_*"}
  features_csv: {type: csv, in: features, path: "${out}/features.csv"}
  classify: {type: classify, in: features, model: "${classifier}", when_set: "${classifier}"}
  classes_csv: {type: csv, in: classify, path: "${out}/classes.csv", decimals: 4}
  verdicts_csv: {type: csv, in: classify.verdicts, path: "${out}/verdicts.csv", decimals: 4}
output: features
