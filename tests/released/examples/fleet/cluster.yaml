ray: {address: "10.0.0.2:6379", private_network: true}
sessions:
  Annex desk: {source: webcam, machine: annex}
  Room 1: {source: "rtsp://10.0.0.21/stream"}
