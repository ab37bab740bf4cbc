# speed.yaml
params: {channels: {help: What to differentiate}}
nodes:
  calm: {type: smooth, in: input, channels: "${channels}", over: 100ms}
  speed: {type: derivative, in: calm}
