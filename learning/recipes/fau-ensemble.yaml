version: 1
description: Side and grade from an examination, by the five voting classifiers of Gaber et al. (2022).
graph: gaber
classes:
  normal: n
  left_mild: l_mi
  left_moderate: l_mo
  left_severe: l_s
  right_mild: r_mi
  right_moderate: r_mo
  right_severe: r_s
mirror: if_one_sided
same_for_all: units_from_source
features:
  fau: "fau_*"
preparations:
  smote: [undersample, range, smote]
  no_smote: [undersample, range]
classifiers:
  svm: &vote
    type: vote
    each: {type: svm, c: [1, 10, 100, 1000], gamma: [0.1, 1, 10]}
    normal_below: 0.4
    members:
      smile: "fau_smile_*"
      eye_closure: "fau_eye_closure_*"
      brow_raise: "fau_brow_raise_*"
      cheek_puff: "fau_cheek_puff_*"
      whistle: "fau_whistle_*"
  knn: {<<: *vote, each: {type: knn, neighbours: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}
  forest: {<<: *vote, each: {type: forest, depth: 8, trees: 30}}
full:
  classifiers:
    svm:
      <<: *vote
      each:
        type: svm
        c: [1e-3, 1e-2, 0.1, 1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8]
        gamma: [1e-3, 1e-2, 0.1, 1, 10, 100, 1e3]
    forest:
      <<: *vote
      each: {type: forest, depth: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], trees: [5, 10, 20, 30, 50, 100]}
