# DreamVideo-Omni's R-DINO.
r_dino:
  _target_: components.metrics.subjects.RegionSimilarity
  models: {detector: detector, embedder: dino}
  frames: null
