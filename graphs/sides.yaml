version: 1
description: Each side's measures and their absolute differences for each frame or photo, and their predicted class.
include: monitor
params:
  classifier: {help: "A model of the recipe sides, from `hemiflow train`", default: null}
  serve: {default: live}
nodes:
  features:
    type: derive
    in: measures
    keep: [valid, "*_left*", "*_right*", "asymmetry_*", mouth_width_mm, mouth_open_mm, "-gaze_*", "-*mrd*"]
    channels:
      size_eye_gap_mm: abs(asymmetry_eye_gap_mm)
      size_brow_height_mm: abs(asymmetry_brow_height_mm)
      size_mouth_corner_x_mm: abs(asymmetry_mouth_corner_x_mm)
      size_mouth_corner_y_mm: abs(asymmetry_mouth_corner_y_mm)
      size_ear: abs(asymmetry_ear)
      size_commissure_excursion_mm: abs(asymmetry_commissure_excursion_mm)
      size_smile_angle_deg: abs(asymmetry_smile_angle_deg)
      size_dental_show_mm: abs(asymmetry_dental_show_mm)
      size_upper_lip_y_mm: abs(asymmetry_upper_lip_y_mm)
      size_lower_lip_y_mm: abs(asymmetry_lower_lip_y_mm)
  features_csv: {type: csv, in: features, path: "${out}/features.csv"}
  classify: {type: classify, in: features, model: "${classifier}", when_set: "${classifier}"}
  classes_csv: {type: csv, in: classify, path: "${out}/classes.csv", decimals: 4}
  verdicts_csv: {type: csv, in: classify.verdicts, path: "${out}/verdicts.csv", decimals: 4}
output: features
