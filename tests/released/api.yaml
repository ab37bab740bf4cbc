# The documented API of release 0.1.0 (commit 8bda6f5). Nothing listed here may be renamed, moved or removed.
# Keys of stored files are frozen too: see ../formats. Names that are in neither list are internal.
# The tests in this directory check this list. Additions to the product do not fail them.

# Import path: the documented parameters in their order, or null for an attribute, a property or a constant.
# Parameters after "*" are passed by keyword, and "NAME=VALUE" freezes a default. A parameter that the documentation
# passes by position only is "_", and may be renamed.
python:
  hemiflow.Bundle: [time, _]
  hemiflow.Channel: null
  hemiflow.Channels: null
  hemiflow.Client: [_, "*", tls]
  hemiflow.Client.subscribe: [stream, channels, "*", rate, history]
  hemiflow.Client.unsubscribe: [stream]
  hemiflow.Client.command: [name, text]
  hemiflow.Event: [time, name, start, end, details]
  hemiflow.Event.at: [time, _]
  hemiflow.Face: null
  hemiflow.Face.from_68: [time, points]
  hemiflow.Face.from_record: [record]
  hemiflow.Face.landmarks68: []
  hemiflow.Face.to_record: []
  hemiflow.Frame: null
  hemiflow.Frame.crop: [_, size]
  hemiflow.Frame.from_rgb: [time, _]
  hemiflow.Frame.rgb: [longest_side]
  hemiflow.Gap: [time, reason]
  hemiflow.Graph: []
  hemiflow.Graph.add: [name, type, inputs]
  hemiflow.Graph.check: []
  hemiflow.Graph.load: [_]
  hemiflow.Graph.run: []
  hemiflow.Graph.stream: [node]
  hemiflow.GraphError: null
  hemiflow.HemiflowError: null
  hemiflow.Node: null
  hemiflow.Node.inputs: null
  hemiflow.Node.outputs: null
  hemiflow.Node.connect: []
  hemiflow.Node.process: []
  hemiflow.Node.open: []
  hemiflow.Node.close: []
  hemiflow.Node.tick: [time]
  hemiflow.Node.gap: [time]
  hemiflow.Node.finish: [time]
  hemiflow.Node.writes: []
  hemiflow.Node.notes: []
  hemiflow.Seconds: null
  hemiflow.SettingError: [_, "*", at]
  hemiflow.Signal: [time, values]
  hemiflow.Sink: null
  hemiflow.Source: null
  hemiflow.Source.items: []
  hemiflow.Source.live: null
  hemiflow.Stream: [_]
  hemiflow.Stream.channels_at: [_]
  hemiflow.Stream.index: [_]
  hemiflow.Stream.of_events: [_]
  hemiflow.Stream.of_signals: [_]
  hemiflow.Stream.select: [patterns]
  hemiflow.train: [recipe, labels, out, "*", cache]  # And the options of `hemiflow train`, as keywords.
  hemiflow.testing.run_node: [_, "*", port]
  hemiflow.face.anatomy.BLENDSHAPES: null
  hemiflow.face.examination.examiner.Examiner: ["*", classifier]
  hemiflow.face.examination.examiner.Examiner.add_face: [face]
  hemiflow.face.examination.examiner.Examiner.add_units: [time, _]
  hemiflow.face.examination.examiner.Examiner.result: [_]
  hemiflow.face.head_frame.HeadFrame: []
  hemiflow.face.head_frame.HeadFrame.learn: [_]
  hemiflow.face.head_frame.HeadFrame.place: [_]
  hemiflow.face.head_frame.HeadFrame.pupil_distance_mm: null
  hemiflow.face.measures.CHANNELS: null
  hemiflow.face.measures.FacialMeasures: []
  hemiflow.face.measures.FacialMeasures.measure: [face]
  hemiflow.face.measures.FacialMeasures.place: [face]
  hemiflow.face.measures.measure_points: [points_mm, rest_mm]
  hemiflow.face.movements.Step: [movement, start_s, end_s]
  hemiflow.face.simulation.expression.Expression: ["*", left, right]
  hemiflow.face.simulation.expression.Half: ["*", eye_closure]
  hemiflow.face.simulation.expression.Pose: ["*", yaw, pitch, roll, x, y, distance]
  hemiflow.face.simulation.renderer.Renderer: ["*", seed, size]
  hemiflow.face.simulation.renderer.Renderer.landmarks: [_, _]
  hemiflow.face.simulation.renderer.Renderer.lids_apart: [_]
  hemiflow.face.simulation.renderer.Renderer.picture: [_, _]
  hemiflow.face.simulation.renderer.Renderer.truth: [_, _]
  hemiflow.face.simulation.script.examination: [movements, step_s=3.0]
  hemiflow.face.simulation.simulation.Simulation: [subject, steps, "size=(640, 480)", repeat=False]
  hemiflow.face.simulation.simulation.Simulation.frame: [time]
  hemiflow.face.simulation.simulation.Simulation.landmarks: [time]
  hemiflow.face.simulation.simulation.Simulation.step: [time]
  hemiflow.face.simulation.simulation.Simulation.truth: [time]
  hemiflow.face.simulation.simulation.Subject: null  # The timing command of simulation.md imports it from here.
  hemiflow.face.simulation.subject.Subject: [side='left', "*", strength=0.4, seed=0, forehead_spared=False, effort=1,
    droop=0.5, synkinesis=0, blinking=True, sway=1, noise=1.5, pose]
  hemiflow.face.simulation.subject.Subject.expression: [_]
  hemiflow.face.tracking.mesh_model.MeshModel: null
  hemiflow.face.tracking.mesh_model.MeshModel.blendshapes: [_]
  hemiflow.face.tracking.mesh_model.MeshModel.read_sides: [_, _, _, _]
  hemiflow.face.tracking.mesh_model.MeshModel.run: [_, _]
  hemiflow.face.tracking.tracker.FaceTracker: [model=None]
  hemiflow.face.tracking.tracker.FaceTracker.forget: []
  hemiflow.face.tracking.tracker.FaceTracker.reset: []
  hemiflow.face.tracking.tracker.FaceTracker.track: [frame]
  hemiflow.face.validity.ADVICE: null
  hemiflow.face.validity.Fault: null
  hemiflow.media.frame.Frame: null

# Attributes of instances.
attributes:
  Client: [hello]
  context: [clock.now, stopping.wait]  # A node's `self.context`.
  Event: [time, name, start, end, details]
  Face: [time, found, points, blendshapes]
  Frame: [time, width, height]
  GraphError: [mistakes]
  HeadFrame: [rest_mm, pupil_distance_mm]
  MeshModel: [size, logit_to_start, logit_to_keep]
  placed: [points_mm]  # The result of `HeadFrame.place`. Its class is not named.
  Signal: [time, values]
  Simulation: [blinks, duration]
  Stream: [kind]  # Passed by position in the documentation. These tests read it.

entry_point_group: hemiflow.nodes
extras: [kinect, ray]

# The members of `Fault`. The index is the value of the channel `quality_fault`.
faults: [NONE, NO_FACE, OUT_OF_VIEW, COVERED, TURNED, TOO_SMALL, BLURRED, TOO_DARK]

examination_result_keys: [affected_side, category, share_percent, finding, reasons, urgent, cutoffs, steps_from,
  movements, rest, synkinesis, scales, feng, gaber, finding_from, sides_disputed, quality]

simulation_truth_keys: [eye_gap_left_mm, eye_gap_right_mm, brow_height_left_mm, brow_height_right_mm,
  mouth_corner_x_left_mm, mouth_corner_x_right_mm, mouth_corner_y_left_mm, mouth_corner_y_right_mm,
  cheek_puff_left_mm, cheek_puff_right_mm, head_yaw_deg, head_pitch_deg, head_roll_deg]

# Each formula function and constant of `derive`, with an expression and its value.
formulas: {"abs(-2)": 2, "min(1, 2)": 1, "max(1, 2)": 2, "mean(1, 3)": 2, "clip(5, 0, 2)": 2, "round(1.6)": 2,
  "floor(1.6)": 1, "ceil(1.2)": 2, "sqrt(4)": 2, "exp(0)": 1, "log(1)": 0, "hypot(3, 4)": 5, "sin(0)": 0, "cos(0)": 1,
  "tan(0)": 0, "atan2(0, 1)": 0, "degrees(pi)": 180, "radians(0)": 0, "missing(nan)": 1,
  "2 ** 3 % 5 if 1 < 2 and not 0 or 0 else 0": 3}

# Command: its options.
commands:
  "": [--version]
  cameras: []
  check: [--channels]
  cohort: [--subjects, --seed]
  demo: [--side, --strength, --out, --headless, --keep-going]
  models fetch: []
  nodes: [--markdown]
  report: [--out]
  run: [--quiet, -q]
  schema: []
  serve: []
  train: [--out, --label, --merge, --skip, --features, --preparation, --classifier, --full, --shuffle, --cache]

exit_codes: {complete: 0, failed: 1, invalid_graph: 2, partial: 3, stopped_file: 130}

# Each has a test in test_environment.py. RAY_AUTH_MODE, RAY_USAGE_STATS_ENABLED and RAY_USE_TLS are Ray's own.
environment_variables: [HEMIFLOW_MODELS, HEMIFLOW_RTSP_PASSWORD, HEMIFLOW_RTSP_USER, HEMIFLOW_TRACEBACK]

websocket:
  subprotocols: [hemiflow.v1.msgpack, hemiflow.v1.json]
  requests:
    subscribe: [stream, channels, rate, history, size]
    unsubscribe: [stream]
    command: [name, text]
  messages:
    hello: [protocol, session, subject, resumes, run, started, commands, faults, graph, invitation, streams]
    subscribed: [stream, channels]
    history: [stream, times, values]
    signal: [stream, time, values]
    event: [stream, number, name, time, start, end, details]
    preview: [time, jpeg, points, width, height]
    status: [time, rate, silent_s, delay_s, frames, gaps, sources, viewers, nodes]
    error: [message]
    end: [status]
  # Frozen, but not tested here: it takes a viewer who is 2,000 events behind.
  untested_messages:
    lost: [events]
  hello_faults: [none, no_face, out_of_view, covered, turned, too_small, blurred, too_dark]
  hello_stream_fields: [name, kind, channels]
  hello_stream_kinds: [signals, events, preview]
  hello_channel_fields: [name, unit]
  webhook_fields: [stream, number, name, time, start, end, details, run, label]

wall:
  requests:
    invite: [kind, subject, seconds]
    subject_link: [session]
    extend: [session]
    renew_links: [session]
    stop: [session]
    start: [session]
    remove: [session]
  messages:
    fleet: [sessions, invitations, mistakes]
    alive: []
    invitation: [session, link, qr, expires]
    done: []
  session_fields: [name, state, problem, link]
  default_invitations: [examination, monitoring]

metrics: [hemiflow_frames_read_total, hemiflow_frames_processed_total, hemiflow_frames_dropped_total,
  hemiflow_reconnects_total, hemiflow_restarts_total, hemiflow_delay_seconds, hemiflow_live, hemiflow_state,
  hemiflow_fleet_file_refused]

# The keys of graph, fleet, protocol and recipe files are those of ../formats/inputs-1 and of examples/.
recipes:
  eye-score:
    graph: feng
    features: [frechet, largest_difference]
    preparations: [standardised]
    classifiers: [logistic, tree]
  fau-ensemble:
    graph: gaber
    features: [fau]
    preparations: [smote, no_smote]
    classifiers: [svm, knn, forest]
  fused-detect:
    graph: gogu
    features: [fused, landmarks, action_units, eye_movement]
    preparations: [correlation_and_pca, raw, correlation, pca]
    classifiers: [svm, logistic, tree, bayes]
  fused-grade:
    graph: gogu
    features: [fused, landmarks, action_units, eye_movement]
    preparations: [correlation_and_pca, raw, correlation, pca]
    classifiers: [stack, svm, logistic, tree, bayes]
  movement:
    graph: movement
    features: [nine, seventeen]
    preparations: [standardised, relief]
    classifiers: [svm]
  sides-examination:
    graph: gaber
    features: [sides, shares]
    preparations: [standardised]
    classifiers: [svm, logistic]
  sides:
    graph: sides
    features: [sides]
    preparations: [standardised]
    classifiers: [svm, logistic]
  symmetry-29:
    graph: parra
    features: [face, eyes, mouth]
    preparations: [scaled]
    classifiers: [svm, mlp, knn, logistic]

# Builtin graphs. Each also has the parameters and nodes of the graph that it includes.
# Parameters are given with their defaults.
graphs:
  measure:
    parameters:
      source: required
      out: "results/${now}"
      mirrored: null
      duration: null
      realtime: false
      pupil_distance_mm: null
      model: null
      units: auto
      landmarks: false
      video: false
    nodes:
      video: video
      face: face_tracker
      measures: facial_measures
      recent: rolling
      units: animation_units
      recent_units: rolling
      points: landmarks
      frames_csv: csv
      windows_csv: csv
      units_csv: csv
      unit_windows_csv: csv
      landmarks_csv: csv
      blendshapes_csv: csv
      annotated_mp4: annotated_video
  watch:
    include: measure
    parameters:
      shut_mm: 1.0
      failed_blinks: 3
      never_shut: "90s"
      uneven_movement: "3s"
      uneven_rest: "10s"
      face_lost: "3s"
    nodes:
      blinks: blinks
      symmetry: symmetry
      alerts: alerts
      symmetry_each_second: resample
      blinks_csv: csv
      symmetry_csv: csv
      alerts_csv: csv
  monitor:
    include: watch
    parameters:
      record: false
      webhook: null
      open_browser: false
      port: 0
      host: "127.0.0.1"
      certificate: null
      key: null
      public_url: null
      origins: null
      serve: true
    nodes:
      notes: commands
      notes_csv: csv
      recording: recording
      webhook: webhook
      dashboard: websocket
  assess:
    include: monitor
    parameters:
      steps: null
      protocol: standard
      autostart: false
      subject: null
      date: null
      notes: null
      grade: null
      stills: false
      normal: null
      mild: null
      moderate: null
      classifier: null
      movement_classifier: null
      serve: live
    nodes:
      controls: commands
      remarks: commands
      protocol: protocol
      examination: examination
      classify: classify
      classes_csv: csv
      stills: stills
      report: report
  teach:
    include: monitor
    parameters:
      labels: "rest,smile,brow raise,eyes shut"
      person: "${out}"
      drift_mm: 2
    nodes:
      teaching: commands
      teach: teach
      drift: drift
      probabilities_csv: csv
      labels_csv: csv
      drift_csv: csv
  parra:
    include: monitor
    parameters:
      classifier: null
      level: eyes
      serve: live
    nodes:
      features: parra_features
      features_csv: csv
      classify: classify
      classes_csv: csv
      verdicts_csv: csv
  gogu:
    include: monitor
    parameters:
      classifier: null
      window: "10s"
      serve: live
    nodes:
      action_units: action_units
      signals: gogu_signals
      features: rolling
      features_csv: csv
      classify: classify
      classes_csv: csv
      verdicts_csv: csv
  sides:
    include: monitor
    parameters:
      classifier: null
      serve: live
    nodes:
      features: derive
      features_csv: csv
      classify: classify
      classes_csv: csv
      verdicts_csv: csv
  movement:
    include: monitor
    parameters:
      classifier: null
      serve: live
    nodes:
      moved_units: animation_units
      features: baseline
      features_csv: csv
      classify: classify
      classes_csv: csv
      verdicts_csv: csv
  gaber:
    include: assess
    parameters:
      classifier: null
    nodes:
      features: examination_features
      features_csv: csv
  feng:
    include: gaber
    parameters:
      classifier: null
    nodes:
      eye_curves: feng
      eye_curves_csv: csv

# Node types. `inputs` are connected in all_node_types.yaml. In `outputs`, `default` is the first output and the
# others are named ports. Settings are given with their defaults; null is no value or an empty one.
node_types:
  video:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      uri: required
  video_file:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      path: required
  photos:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      path: required
  table:
    outputs: {default: signals}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      path: required
      gives: auto
      channels: ["*"]
      time: null
      rate: null
      decimal: null
    choices:
      gives: [auto, signals, faces]
      decimal: [".", ","]
  openface:
    outputs: {default: faces, action_units: signals}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      path: required
      gives: auto
      channels: ["*"]
      time: null
      rate: null
      decimal: null
    choices:
      gives: [auto, signals, faces]
      decimal: [".", ","]
  simulated:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      side: left
      strength: 0.4
      seed: 0
      movements: [rest, brow_raise, eye_closure, tight_eye_closure, smile, snarl, cheek_puff, whistle]
      forehead_spared: false
      effort: 1
      droop: 0.5
      synkinesis: 0
      repeat: false
      rate: 30
      width: 640
      height: 480
    choices:
      side: [left, right, both, none]
  webcam:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      device: "0"
      size: "1280x720"
      rate: 30
      driver: null
  rtsp:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      url: required
      user: null
      password: null
      certificate: null
      timeout: 3
      give_up_after: 30
  browser:
    outputs: {default: frames}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      size: 1280
  kinect:
    outputs: {default: frames, units: signals}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      swap_units: false
      face_folder: null
  replay:
    outputs: {default: faces}
    settings:
      duration: null
      offset: 0
      realtime: false
      mirrored: null
      path: required
  commands:
    outputs: {default: events}
    settings:
      names: [note]
  face_tracker:
    inputs: frames or faces
    outputs: {default: faces, blendshapes: signals}
    settings:
      model: null
  facial_measures:
    inputs: faces
    outputs: {default: signals}
    settings:
      pupil_distance_mm: null
  landmarks:
    inputs: faces
    outputs: {default: signals}
  blinks:
    inputs: signals
    outputs: {default: events, rates: signals}
    settings:
      left: null
      right: null
      shut_below: null
      longest: 0.9
      window: 60
  symmetry:
    inputs: signals
    outputs: {default: signals}
    settings:
      keep: 60
  alerts:
    inputs: signals, events, signals
    outputs: {default: events}
    settings:
      shut_below: 1
      failed_blinks: 3
      never_shut: 90
      uneven_movement: 3
      uneven_rest: 10
      face_lost: 3
  animation_units:
    inputs: faces or signals, ...
    outputs: {default: signals}
    settings:
      use: auto
      estimate_unasked: true
      pupil_distance_mm: null
    choices:
      use: [auto, sensor, video]
  feng:
    inputs: faces
    outputs: {default: signals}
    settings:
      window: 5
      every: 1
  protocol:
    inputs: signals or events, ...
    outputs: {default: scripts, prompts: events}
    settings:
      steps: null
      protocol: standard
      autostart: false
  examination:
    inputs: faces or signals or scripts, ...
    outputs: {default: assessments}
    settings:
      units: auto
      pupil_distance_mm: null
      normal: 80
      mild: 55
      moderate: 25
      movement_classifier: null
    choices:
      units: [auto, sensor, video]
  stills:
    inputs: frames, faces
    outputs: {default: stills}
  report:
    inputs: assessments or stills or events, ...
    outputs: {default: events}
    settings:
      folder: required
      subject: null
      date: null
      clinician_notes: null
      clinician_grade: null
  parra_features:
    inputs: faces, signals
    outputs: {default: signals}
    settings:
      level: eyes
    choices:
      level: [eyes, jaw]
  action_units:
    inputs: faces, signals, ...
    outputs: {default: signals}
  gogu_signals:
    inputs: faces, signals, signals, events
    outputs: {default: signals}
    settings:
      rate: 6
      blinks_over: 10
  examination_features:
    inputs: assessments
    outputs: {default: signals}
  classify:
    inputs: signals or assessments
    outputs: {default: signals, verdicts: events}
    settings:
      model: required
  teach:
    inputs: signals, events
    outputs: {default: signals, verdicts: events, labels: events}
    settings:
      labels: required
      channels: ["*"]
      memory: null
      moment: 0.5
      longest: 60
  drift:
    inputs: signals
    outputs: {default: events, status: events}
    settings:
      channels: [asymmetry_brow_height_mm, asymmetry_eye_gap_mm, asymmetry_mouth_corner_y_mm]
      least: null
      learn: 60
      hold: 30
      baseline: null
  select:
    inputs: signals
    outputs: {default: signals}
    settings:
      rename: null
      channels: ["*"]
      prefix: null
      suffix: null
  derive:
    inputs: signals
    outputs: {default: signals}
    settings:
      units: null
      channels: required
      keep: null
  derivative:
    inputs: signals
    outputs: {default: signals}
    settings:
      channels: ["*"]
  baseline:
    inputs: signals
    outputs: {default: signals}
    settings:
      channels: ["*"]
      over: 1
      start: 0
      mode: difference
    choices:
      mode: [difference, ratio, percent]
  smooth:
    inputs: signals
    outputs: {default: signals}
    settings:
      channels: ["*"]
      over: 0.2
      method: mean
    choices:
      method: [mean, median, exponential]
  resample:
    inputs: signals
    outputs: {default: signals}
    settings:
      rate: required
      channels: ["*"]
      method: linear
      max_gap: 2
    choices:
      method: [linear, nearest, previous]
  align:
    inputs: signals, ...
    outputs: {default: signals}
    settings:
      tolerance: 0.05
  threshold:
    inputs: signals
    outputs: {default: events}
    settings:
      channel: required
      above: null
      below: null
      release: null
      hold: 0
      release_hold: 0
      event: null
      message: null
  rolling:
    inputs: signals
    outputs: {default: signals}
    settings:
      channels: ["*"]
      stats: [mean, std]
      window: required
      every: "1 samples"
      least: 1
    choices:
      stats: [count, mean, std, min, max, rms, skewness, kurtosis]
  tumbling:
    inputs: signals
    outputs: {default: signals}
    settings:
      channels: ["*"]
      stats: [mean, std]
      window: required
    choices:
      stats: [count, mean, std, min, max, rms, skewness, kurtosis]
  between:
    inputs: signals, events, ...
    outputs: {default: signals}
    settings:
      channels: ["*"]
      stats: [mean, std]
      start: null
      end: null
      lookback: 10
    choices:
      stats: [count, mean, std, min, max, rms, skewness, kurtosis]
  csv:
    inputs: signals or events
    settings:
      path: required
      channels: ["*"]
      decimals: null
  recording:
    inputs: faces or signals or events or frames, ...
    settings:
      path: required
      pictures: false
  websocket:
    inputs: signals or events or frames or faces, ...
    settings:
      serve: true
      host: "127.0.0.1"
      port: 0
      certificate: null
      key: null
      public_url: null
      origins: null
      token: null
      session: live
      history: 60
      max_viewers: 200
      open_browser: false
  webhook:
    inputs: events
    settings:
      url: required
      token: null
      label: null
      retries: 6
      timeout: 5
  annotated_video:
    inputs: frames, faces
    settings:
      path: required
      size: 1280

# The channels of signals and the details of events, by the streams of all_node_types.yaml.
channels:
  facial_measures: [face, valid, eye_gap_left_mm, eye_gap_right_mm, brow_height_left_mm, brow_height_right_mm,
    mouth_corner_x_left_mm, mouth_corner_x_right_mm, mouth_corner_y_left_mm, mouth_corner_y_right_mm, ear_left,
    ear_right, mrd1_left_mm, mrd1_right_mm, mrd2_left_mm, mrd2_right_mm, commissure_excursion_left_mm,
    commissure_excursion_right_mm, smile_angle_left_deg, smile_angle_right_deg, dental_show_left_mm,
    dental_show_right_mm, upper_lip_y_left_mm, upper_lip_y_right_mm, lower_lip_y_left_mm, lower_lip_y_right_mm,
    gaze_x_left_deg, gaze_x_right_deg, gaze_y_left_deg, gaze_y_right_deg, asymmetry_eye_gap_mm,
    asymmetry_brow_height_mm, asymmetry_mouth_corner_x_mm, asymmetry_mouth_corner_y_mm, asymmetry_ear,
    asymmetry_mrd1_mm, asymmetry_mrd2_mm, asymmetry_commissure_excursion_mm, asymmetry_smile_angle_deg,
    asymmetry_dental_show_mm, asymmetry_upper_lip_y_mm, asymmetry_lower_lip_y_mm, mouth_width_mm, mouth_open_mm,
    head_yaw_deg, head_pitch_deg, head_roll_deg, quality_pixels_per_mm, quality_sharpness, quality_contrast,
    quality_in_view, quality_covered, quality_confidence, quality_fault]
  blinks: [closure_left, gap_left_mm, complete_left, duration_left_s, closure_right, gap_right_mm, complete_right,
    duration_right_s, deepest_s]
  blinks.rates: [blinks_per_min, blinks_left_per_min, blinks_right_per_min, complete_left_percent,
    complete_right_percent, closure_left_percent, closure_right_percent, duration_left_ms, duration_right_ms]
  symmetry: [brow_movement_left_mm, brow_movement_right_mm, brow_share_percent, brow_weaker_side, brow_age_s,
    eye_movement_left_mm, eye_movement_right_mm, eye_share_percent, eye_weaker_side, eye_age_s,
    smile_movement_left_mm, smile_movement_right_mm, smile_share_percent, smile_weaker_side, smile_age_s]
  alerts: [side, message, outcome]
  animation_units: [au_jaw_open, au_eye_closed_left, au_eye_closed_right, au_brow_lowerer_left, au_brow_lowerer_right,
    au_lip_corner_puller_left, au_lip_corner_puller_right, au_lip_stretcher_left, au_lip_stretcher_right,
    au_lip_corner_depressor_left, au_lip_corner_depressor_right, au_lower_lip_depressor_left,
    au_lower_lip_depressor_right, au_lip_pucker, au_jaw_slide_right, au_cheek_puff_left, au_cheek_puff_right]
  kinect.units: [au_jaw_open, au_eye_closed_left, au_eye_closed_right, au_brow_lowerer_left, au_brow_lowerer_right,
    au_lip_corner_puller_left, au_lip_corner_puller_right, au_lip_stretcher_left, au_lip_stretcher_right,
    au_lip_corner_depressor_left, au_lip_corner_depressor_right, au_lower_lip_depressor_left,
    au_lower_lip_depressor_right, au_lip_pucker, au_jaw_slide_right, au_cheek_puff_left, au_cheek_puff_right,
    sensor_tracked, sensor_quality, sensor_yaw_deg, sensor_pitch_deg, sensor_roll_deg, sensor_distance_mm,
    sensor_head_x_px, sensor_head_y_px, sensor_lag_s]
  feng: [amplified_ear_left, amplified_ear_right, ear_frechet, ear_largest_difference]
  teach: [p_rest, p_smile, accuracy, commonest_accuracy, labels_tested, labels_given, given_rest, given_smile]
  drift: [channel, direction, size, unit, baseline, message, outcome]
