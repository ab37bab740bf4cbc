# two_cameras.yaml
params: {front: , side: , out: }
nodes:
  front: {graph: measure, source: "${front}", out: "${out}/front"}
  side: {graph: measure, source: "${side}", out: "${out}/side"}
  lids: {graph: speed.yaml, in: front, channels: eye_gap_*}
  both: {type: align, in: [lids, side], tolerance: 20ms}
  table: {type: csv, in: both, path: "${out}/both.csv"}
