version: 1
out: results
sessions:
  Room 1: {graph: monitor, source: "rtsp://10.0.0.21/stream", rtsp_user: clinic, rtsp_password: "${env:ROOM_1}"}
  Room 2: {graph: monitor, source: webcam}
  Demo: {graph: monitor, source: "simulated:side=left,repeat=true", realtime: true}
