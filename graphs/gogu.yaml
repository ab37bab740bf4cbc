version: 1
description: The 504 fused features of Gogu and Sathe (2024) once per second, and their predicted class.
include: monitor
params:
  classifier: {help: "A model of the recipe fused-detect or fused-grade, from `hemiflow train`", default: null}
  window: {help: "The duration of the statistics window, at least 5s", default: 10s}
  serve: {default: live}
nodes:
  action_units: {type: action_units, in: [face, measures, "video.action_units?"]}
  signals: {type: gogu_signals, in: [face, measures, action_units, blinks], blinks_over: "${window}"}
  features:
    type: rolling
    in: signals
    window: "${window}"
    every: 1s
    least: 24
    stats: [mean, std, max, rms, skewness, kurtosis]
  features_csv: {type: csv, in: features, path: "${out}/features.csv"}
  classify: {type: classify, in: features, model: "${classifier}", when_set: "${classifier}"}
  classes_csv: {type: csv, in: classify, path: "${out}/classes.csv", decimals: 4}
  verdicts_csv: {type: csv, in: classify.verdicts, path: "${out}/verdicts.csv", decimals: 4}
output: features
