# One file of scenes. The image stage takes single frames of them.
path: ???
test_path: ${.path} # unless you give held-out scenes, scores are of the training clips

images:
  scenes: {_target_: datamodules.scene_files.SceneFiles, weight: 1, path: "${data.path}"}
videos:
  scenes: {_target_: datamodules.scene_files.SceneFiles, weight: 1, path: "${data.path}"}
test: {_target_: datamodules.scene_files.SceneFiles, path: "${data.test_path}"}

label: your scenes
rank_by: colour_similarity
probes: {other_references: colour_similarity}
metrics:
  colour_similarity:
    _target_: components.metrics.subjects.RegionSimilarity
    detector: {_target_: components.metrics.perception.GivenBoxes}
    embedder: {_target_: components.metrics.perception.ColourHistogram}
