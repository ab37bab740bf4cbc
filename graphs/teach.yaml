version: 1
description: The graph `monitor`, with a classifier trained online by the viewer, and drift from the subject's baseline.
include: monitor
params:
  labels: {help: "The labels that the viewer may assign, comma-separated", default: "rest,smile,brow raise,eyes shut"}
  person: {help: "A directory, one per subject, that stores the labels and the baseline across visits", default: "${out}"}
  drift_mm: {help: The minimum drift in millimetres that emits an event, default: 2}
nodes:
  teaching: {type: commands, names: [label, label_start, label_end, label_undo]}
  teach:
    type: teach
    in: [measures, teaching]
    channels: ["eye_gap_*", "brow_height_*", "mouth_corner_*", "upper_lip_y_*", "lower_lip_y_*", mouth_open_mm]
    labels: "${labels}"
    memory: "${person}/taught.sqlite"
  drift: {type: drift, in: measures, least: "${drift_mm}", baseline: "${person}/baseline.sqlite"}
  probabilities_csv: {type: csv, in: teach, path: "${out}/probabilities.csv", decimals: 4}
  labels_csv: {type: csv, in: teach.labels, path: "${out}/labels.csv"}
  drift_csv: {type: csv, in: drift, path: "${out}/drift.csv", decimals: 3}
output: teach
