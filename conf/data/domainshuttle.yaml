# DomainShuttle's mixture: a scenes file per data set under `data.root`, weighted by Table 3's thousands of samples.
# A weight of 0 leaves a set out.
root: ???

images:
  uno: {_target_: datamodules.scene_files.SceneFiles, weight: 50, path: "${data.root}/uno/scenes.jsonl"}
  nano_consistent: {_target_: datamodules.scene_files.SceneFiles, weight: 60, path: "${data.root}/nano_consistent/scenes.jsonl"}
  echo_4o: {_target_: datamodules.scene_files.SceneFiles, weight: 60, path: "${data.root}/echo_4o/scenes.jsonl"}
  musar: {_target_: datamodules.scene_files.SceneFiles, weight: 30, path: "${data.root}/musar/scenes.jsonl"}
videos:
  phantom: {_target_: datamodules.scene_files.SceneFiles, weight: 400, path: "${data.root}/phantom/scenes.jsonl"}
  opens2v: {_target_: datamodules.scene_files.SceneFiles, weight: 300, path: "${data.root}/opens2v/scenes.jsonl"}
  originals: {_target_: datamodules.scene_files.SceneFiles, weight: 25, path: "${data.root}/ditto_originals/scenes.jsonl"}
  edited: {_target_: datamodules.scene_files.SceneFiles, weight: 25, path: "${data.root}/ditto_edited/scenes.jsonl"}
test: {_target_: datamodules.scene_files.SceneFiles, path: "${data.root}/test/scenes.jsonl"}

label: your scenes
rank_by: colour_similarity
probes: {other_references: colour_similarity}
metrics:
  colour_similarity:
    _target_: components.metrics.subjects.RegionSimilarity
    detector: {_target_: components.metrics.perception.GivenBoxes}
    embedder: {_target_: components.metrics.perception.ColourHistogram}
