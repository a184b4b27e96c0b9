# DomainShuttle's CLIP-I.
clip_i:
  _target_: components.metrics.subjects.SegmentSimilarity
  models: {detector: detector, segmenter: segmenter, embedder: clip}
  frames: 16
  skip_tag: cross_domain
