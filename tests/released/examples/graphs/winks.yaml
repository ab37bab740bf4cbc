# winks.yaml
version: 1
include: measure
params:
  limit: {help: The difference that counts as a wink, default: 4}
nodes:
  difference:
    type: derive
    in: measures
    channels: {gap_mm: abs(eye_gap_left_mm - eye_gap_right_mm)}
  wink: {type: threshold, in: difference, channel: gap_mm, above: "${limit}", release: 2, hold: 200ms}
  winks_csv: {type: csv, in: wink, path: "${out}/winks.csv"}
