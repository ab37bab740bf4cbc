version: 1
description: The graph `monitor`, with an examination and its report.
include: monitor
params:
  steps: {help: "For a video, a CSV of movement,start_s,end_s. By default the movements are detected automatically", default: null}
  protocol: {help: "The prompts for a live subject: a YAML file or a builtin protocol", default: standard}
  autostart: {help: true starts without waiting for a viewer and ends after the last step, default: false}
  subject: {help: The subject's id, default: null}
  date: {help: "The date of the visit, such as 2027-01-31. By default today", default: null}
  notes: {help: The clinician's notes, default: null}
  grade: {help: The clinician's grade, default: null}
  stills: {help: true includes images of the face in the report, default: false}
  normal: {help: "The minimum ratio of the weaker side to the stronger, in percent, that is graded normal", default: null}
  mild: {help: The minimum ratio in percent that is graded mild, default: null}
  moderate: {help: The minimum ratio in percent that is graded moderate, default: null}
  classifier: {help: "A model that classifies examinations, from `hemiflow train`", default: null}
  movement_classifier: {help: "A model of the recipe `movement`, which replaces the builtin classifier of movement ability", default: null}
  serve: {default: live}
nodes:
  controls: {type: commands, names: [start, repeat, skip, unmirrored, mirrored, end]}
  remarks: {type: commands, names: [clinician_notes, clinician_grade]}
  protocol: {type: protocol, in: [measures, "video.units?", controls], steps: "${steps}", protocol: "${protocol}", autostart: "${autostart}"}
  examination:
    type: examination
    in: [face, units, protocol]
    units: "${units}"
    pupil_distance_mm: "${pupil_distance_mm}"
    normal: "${normal}"
    mild: "${mild}"
    moderate: "${moderate}"
    movement_classifier: "${movement_classifier}"
  classify: {type: classify, in: examination, model: "${classifier}", when_set: "${classifier}"}
  classes_csv: {type: csv, in: classify, path: "${out}/classes.csv", decimals: 4}
  stills: {type: stills, in: [video, face], when: "${stills}"}
  report:
    type: report
    in: [examination, notes, remarks, stills, classify.verdicts]
    folder: "${out}"
    subject: "${subject}"
    date: "${date}"
    clinician_notes: "${notes}"
    clinician_grade: "${grade}"
output: examination
