version: 1
description: The graph `watch`, with a live dashboard, notes, and optionally a webhook and a recording.
include: watch
params:
  record: {help: "true also writes recording.hemiflow, which replays to the same results", default: false}
  webhook: {help: "An https:// URL to which each alert is posted", default: null}
  open_browser: {help: true opens the dashboard, default: false}
  port: {help: The dashboard's port. 0 selects a free port, default: 0}
  host: {help: "The interface to listen on. Any interface except loopback requires certificate and key", default: 127.0.0.1}
  certificate: {help: "A PEM certificate file, for HTTPS", default: null}
  key: {help: The certificate's private key file, default: null}
  public_url: {help: "The external https:// URL of this host or its proxy", default: null}
  origins: {help: "Additional origins whose pages may subscribe, comma-separated", default: null}
  serve: {help: "false opens no socket; live opens one only for a camera or realtime=true", default: true}
nodes:
  notes: {type: commands}
  notes_csv: {type: csv, in: notes, path: "${out}/notes.csv"}
  recording: {type: recording, in: [face, measures, blinks, alerts, notes, "video.units?"], path: "${out}/recording.hemiflow", when: "${record}"}
  webhook: {type: webhook, in: alerts, url: "${webhook}", when_set: "${webhook}"}
  dashboard:
    type: websocket
    in: "*"
    serve: "${serve}"
    host: "${host}"
    port: "${port}"
    certificate: "${certificate}"
    key: "${key}"
    public_url: "${public_url}"
    origins: "${origins}"
    open_browser: "${open_browser}"
output: measures
