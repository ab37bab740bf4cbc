version: 1
graph: sides
mirror: true
features:
  eyes: ["eye_gap_*", "ear_*"]
preparations:
  reduced: [standardise, {pca: 0.9}]
classifiers:
  svm: {type: svm, c: [1, 10], gamma: [0.01, 0.1]}
  forest: {type: forest, trees: 50}
