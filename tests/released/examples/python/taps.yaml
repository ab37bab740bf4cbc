# taps.yaml
nodes:
  finger: {type: taps:Wave}
  counter: {type: taps:Taps, in: finger}
  say: {type: taps:Say, in: counter.taps}
