# Uses every key of a version-1 fleet file that needs no certificate and no cluster.
version: 1
out: fleet-output
host: 127.0.0.1
port: "${env:FLEET_PORT}"
public_url: https://clinic.example
origins: [https://pages.example]
hang_after: 60s
sessions:
  Room 1: {graph: monitor, source: "simulated:repeat=true", realtime: true, rtsp_user: clinic, rtsp_password: "${env:ROOM_1}"}
invitations:
  short examination: {graph: assess, protocol: protocol.yaml}
