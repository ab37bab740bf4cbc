# mine.yaml
include: measure
nodes:
  left_share: {type: my_nodes:lid_share, in: measures}
  widest: {type: my_nodes:Highest, in: measures, channels: eye_gap_*}
  table: {type: csv, in: [left_share, widest], path: "${out}/mine.csv"}
