# One node of each released type, named after its type and connected to the documented inputs. It is never run.
params: {formats: , inputs: , out: }
nodes:
  video: {type: video, uri: simulated}
  video_file: {type: video_file, path: "${inputs}/clip.mp4"}
  photos: {type: photos, path: "${inputs}/photo.png"}
  table: {type: table, path: "${inputs}/ratios.csv", rate: 30}
  openface: {type: openface, path: "${inputs}/openface.csv"}
  simulated: {type: simulated}
  webcam: {type: webcam}
  rtsp: {type: rtsp, url: "rtsp://camera.example/stream"}
  browser: {type: browser}
  kinect: {type: kinect}
  replay: {type: replay, path: "${formats}/results-1/recording.hemiflow"}
  commands: {type: commands}
  face_tracker: {type: face_tracker, in: video, model: "${inputs}/face_landmarker.task"}
  facial_measures: {type: facial_measures, in: face_tracker}
  landmarks: {type: landmarks, in: face_tracker}
  blinks: {type: blinks, in: facial_measures}
  symmetry: {type: symmetry, in: facial_measures}
  alerts: {type: alerts, in: [facial_measures, blinks, symmetry]}
  animation_units: {type: animation_units, in: face_tracker}
  feng: {type: feng, in: face_tracker}
  controls: {type: commands, names: [start, repeat, skip, unmirrored, mirrored, end]}
  protocol: {type: protocol, in: [facial_measures, controls]}
  examination: {type: examination, in: [face_tracker, animation_units, protocol]}
  stills: {type: stills, in: [video, face_tracker]}
  report: {type: report, in: [examination, stills, commands], folder: "${out}"}
  parra_features: {type: parra_features, in: [face_tracker, facial_measures]}
  action_units: {type: action_units, in: [face_tracker, facial_measures]}
  gogu_signals: {type: gogu_signals, in: [face_tracker, facial_measures, action_units, blinks]}
  examination_features: {type: examination_features, in: examination}
  classify: {type: classify, in: parra_features, model: "${formats}/models-1/symmetry-29"}
  teaching: {type: commands, names: [label, label_start, label_end, label_undo]}
  teach: {type: teach, in: [facial_measures, teaching], labels: [rest, smile]}
  drift: {type: drift, in: facial_measures}
  select: {type: select, in: facial_measures}
  derive: {type: derive, in: facial_measures, channels: {gap_mm: eye_gap_left_mm}}
  derivative: {type: derivative, in: derive}
  baseline: {type: baseline, in: derive}
  smooth: {type: smooth, in: derive}
  resample: {type: resample, in: derive, rate: 5}
  align: {type: align, in: [derive, table]}
  threshold: {type: threshold, in: derive, channel: gap_mm, above: 1}
  rolling: {type: rolling, in: derive, window: 1s}
  tumbling: {type: tumbling, in: derive, window: 1s}
  between: {type: between, in: [derive, threshold]}
  csv: {type: csv, in: derive, path: "${out}/gap.csv"}
  recording: {type: recording, in: [face_tracker, derive, threshold, video], path: "${out}/all.hemiflow", pictures: true}
  websocket: {type: websocket, in: [derive, threshold, video, face_tracker]}
  webhook: {type: webhook, in: threshold, url: "https://receiver.example/hook"}
  annotated_video: {type: annotated_video, in: [video, face_tracker], path: "${out}/annotated.mp4"}
