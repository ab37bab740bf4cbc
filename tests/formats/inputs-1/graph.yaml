# Uses every section of a version-1 graph, and every signal node type with every setting that model.json stores.
version: 1
description: Features from each signal node type.
include: watch
params:
  classifier: {help: A model of recipe.yaml, default: null}
  write_features: true
nodes:
  selected:
    type: select
    in: measures
    channels: [mouth_corner_*, -mouth_corner_x_*]
    rename: {mouth_corner_y_left_mm: left, mouth_corner_y_right_mm: right}
    prefix: corner_
    suffix: _mm
  derived:
    type: derive
    in: selected
    channels: {difference: corner_left_mm - corner_right_mm}
    units: {difference: mm}
    keep: corner_*
  smoothed: {type: smooth, in: derived, channels: "*", over: 500ms, method: median}
  velocity: {type: derivative, in: smoothed, channels: difference}
  change: {type: baseline, in: smoothed, channels: corner_*, over: 1s, start: 0, mode: difference}
  resampled: {type: resample, in: [smoothed, velocity, change], rate: 2, channels: "*", method: previous, max_gap: 2s}
  sliding: {type: rolling, in: resampled, window: 4 samples, channels: "*", stats: [mean], every: 1 samples, least: 2}
  blocks: {type: tumbling, in: derived, window: 1s, channels: difference, stats: [max]}
  validity: {type: threshold, in: measures, channel: valid, above: 0.5, release: 0.4, hold: 0, release_hold: 0, event: valid, message: Valid.}
  closure: {type: threshold, in: measures, channel: eye_gap_left_mm, below: 2}
  facs: {type: action_units, in: [face, measures]}
  fused: {type: gogu_signals, in: [face, measures, facs, blinks], rate: 2, blinks_over: 5s}
  eye_curves: {type: feng, in: face, window: 2s, every: 1s}
  coordinates: {type: landmarks, in: face}
  regions: {type: symmetry, in: measures, keep: 30s}
  intervals: {type: between, in: [derived, validity, closure], channels: difference, stats: [min], start: valid, end: valid, lookback: 5s}
  features: {type: align, in: [sliding, blocks, eye_curves, coordinates, regions, intervals, fused], tolerance: 1s}
  features_csv: {type: csv, in: features, path: "${out}/features.csv", when: "${write_features}"}
  classify: {type: classify, in: features, model: "${classifier}", when_set: "${classifier}"}
output: features
