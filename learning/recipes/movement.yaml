version: 1
description: Which movement a face makes, from the nine unit differences of Gaber et al. (2022).
graph: movement
label_by_steps: true
classes:
  rest: [rest, resting, neutral]
rows: 3
rank_against: rest
features:
  nine: ["au_eye_closed_*", "au_brow_lowerer_*", "au_lip_corner_puller_*", "au_lip_pucker_*", "au_cheek_puff_*"]
  seventeen: "au_*"
preparations:
  standardised: [standardise]
  relief: [standardise, {relief: 9}]
classifiers:
  svm: {type: svm, c: [1, 10, 100], gamma: [0.03, 0.1, 0.3]}
