# DreamVideo-Omni's R-CLIP.
r_clip:
  _target_: components.metrics.subjects.RegionSimilarity
  models: {detector: detector, embedder: clip}
  frames: null
