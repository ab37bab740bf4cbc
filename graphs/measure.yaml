version: 1
description: Each side's measures for every frame, and their rolling statistics, as CSV files.
params:
  source: {help: "A video, a photo, a directory of photos, a CSV of landmarks or animation units, a recording, an rtsp:// URL, webcam, browser, kinect or simulated"}
  out: {help: A new output directory, default: "results/${now}"}
  mirrored: {help: "true if the input is a mirror image, as many selfies are", default: null}
  duration: {help: "The maximum duration to process, such as 25s", default: null}
  realtime: {help: true plays a file in real time, default: false}
  pupil_distance_mm: {help: "The interpupillary distance in millimetres, for a more accurate scale than the iris provides", default: null}
  model: {help: "The path of face_landmarker.task, to use Face Mesh V2 and write blendshapes.csv", default: null}
  units: {help: "The origin of the animation units: sensor, video to estimate them, or auto for the source's units if it has any", default: auto}
  landmarks: {help: true also writes landmarks.csv, default: false}
  video: {help: "true also writes annotated.mp4, which shows the subject's face", default: false}
nodes:
  video:
    type: video
    uri: "${source}"
    mirrored: "${mirrored}"
    duration: "${duration}"
    realtime: "${realtime}"
  face: {type: face_tracker, in: "video?", model: "${model}"}
  measures: {type: facial_measures, in: face, pupil_distance_mm: "${pupil_distance_mm}"}
  recent:
    type: rolling
    in: measures
    channels: ["*_left*", "*_right*", "asymmetry_*"]
    window: 5s
    every: 1s
    stats: [mean, std, max, rms, skewness, kurtosis]
  units:
    type: animation_units
    in: [face, "video.units?"]
    use: "${units}"
    estimate_unasked: false
    pupil_distance_mm: "${pupil_distance_mm}"
  recent_units:
    type: rolling
    in: units
    channels: au_*
    window: 5s
    every: 1s
    stats: [mean, std, max, rms, skewness, kurtosis]
  points: {type: landmarks, in: face, when: "${landmarks}"}
  frames_csv: {type: csv, in: measures, path: "${out}/frames.csv", decimals: 6}
  windows_csv: {type: csv, in: recent, path: "${out}/windows.csv", decimals: 6}
  units_csv: {type: csv, in: units, path: "${out}/units.csv", decimals: 6}
  unit_windows_csv: {type: csv, in: recent_units, path: "${out}/unit_windows.csv", decimals: 6}
  landmarks_csv: {type: csv, in: points, path: "${out}/landmarks.csv", decimals: 3}
  blendshapes_csv: {type: csv, in: face.blendshapes, path: "${out}/blendshapes.csv", decimals: 4, when_set: "${model}"}
  annotated_mp4: {type: annotated_video, in: [video, face], path: "${out}/annotated.mp4", when: "${video}"}
output: measures
