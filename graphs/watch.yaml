version: 1
description: The measures, with blinks, the symmetry of each movement and alerts, as CSV files.
include: measure
params:
  shut_mm: {help: The maximum eye gap in millimetres at which an eye counts as closed, default: 1.0}
  failed_blinks: {help: The number of blinks in which one eye must lag to raise an alert, default: 3}
  never_shut: {help: The observed time without a closure of either eye that raises an alert, default: 90s}
  uneven_movement: {help: The cumulative time of movements with the same weaker side that raises an alert, default: 3s}
  uneven_rest: {help: The duration of asymmetry at rest that raises an alert, default: 10s}
  face_lost: {help: The time without a valid frame that raises an alert, default: 3s}
nodes:
  blinks: {type: blinks, in: measures, shut_below: "${shut_mm}"}
  symmetry: {type: symmetry, in: measures}
  alerts:
    type: alerts
    in: [measures, blinks, symmetry]
    shut_below: "${shut_mm}"
    failed_blinks: "${failed_blinks}"
    never_shut: "${never_shut}"
    uneven_movement: "${uneven_movement}"
    uneven_rest: "${uneven_rest}"
    face_lost: "${face_lost}"
  symmetry_each_second: {type: resample, in: symmetry, rate: 1, method: previous}
  blinks_csv: {type: csv, in: blinks, path: "${out}/blinks.csv", decimals: 3}
  symmetry_csv: {type: csv, in: symmetry_each_second, path: "${out}/symmetry.csv", decimals: 2}
  alerts_csv: {type: csv, in: alerts, path: "${out}/alerts.csv"}
output: alerts
