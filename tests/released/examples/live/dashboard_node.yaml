  dashboard: {type: websocket, in: "*"}
