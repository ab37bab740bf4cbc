# Uses every key of a version-1 recipe, every preparation step and every classifier type.
version: 1
description: The side of a weakness, from the features of graph.yaml.
graph: graph.yaml
params: {write_features: false}
node: features
label: [label]
classes: {normal: normal, left: "left_*", right: "right_*"}
only_these_classes: true
rows: 4
rotations: []
mirror: if_one_sided
twins: {d1: d13}
missing_is_zero: "*_per_s_mean"
same_for_all: []
label_by_steps: false
rank_against: normal
scores: false
folds: 2
repeats: 1
features:
  corners: ["corner_*", "difference_mean", "difference_per_s_mean", "difference_max"]
preparations:
  all_steps: [standardise, {clip: 3}, {correlation: 0.999}, {relief: 4}, {pca: 0.99}, range, {undersample: 1.5}, {smote: 2}]
classifiers:
  stack:
    type: stack
    c: 10
    balanced: true
    members:
      svm: {type: svm, c: 10, gamma: 0.1, balanced: true}
      logistic: {type: logistic, c: 1, balanced: false}
      mlp: {type: mlp, hidden: 3, epochs: 20, alpha: 0.1}
      knn: {type: knn, neighbours: 3, distance: manhattan}
      tree: {type: tree, depth: 2, balanced: true}
      forest: {type: forest, depth: 2, trees: 2, balanced: true}
      bayes: {type: bayes}
full:
  repeats: 2
  classifiers:
    vote: {type: vote, each: {type: bayes}, members: {corners: "corner_*", differences: "difference_*"}, normal_below: 0.4}
