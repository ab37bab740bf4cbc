# door.yaml
version: 1
params:
  source: {help: "An rtsp:// URL, a webcam or a video file"}
  out: {help: Folder for the results, default: "results/door_${now}"}
  webhook: {help: Where alerts are posted, default: null}
nodes:
  camera: {type: video, uri: "${source}"}
  door: {type: motion:Motion, in: camera, region: [0.5, 0, 1, 1]}
  recent: {type: rolling, in: door, window: 1s, stats: mean}
  alert:
    type: threshold
    in: recent
    channel: motion_mean
    above: 2
    release: 1
    message: Something is moving at the door.
  motion_csv: {type: csv, in: [door, recent], path: "${out}/motion.csv", decimals: 2}
  alerts_csv: {type: csv, in: alert, path: "${out}/alerts.csv"}
  hook: {type: webhook, in: alert, url: "${webhook}", when_set: "${webhook}"}
  dashboard: {type: websocket, in: "*"}
