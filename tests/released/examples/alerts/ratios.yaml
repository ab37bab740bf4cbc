# ratios.yaml
params: {table: , out: }
nodes:
  ratios: {type: table, path: "${table}", rate: 30, channels: ear}
  blinks: {type: blinks, in: ratios, left: ear}
  blinks_csv: {type: csv, in: blinks, path: "${out}/blinks.csv"}
