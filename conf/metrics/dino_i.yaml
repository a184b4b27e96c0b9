# DomainShuttle's DINO-I.
dino_i:
  _target_: components.metrics.subjects.SegmentSimilarity
  models: {detector: detector, segmenter: segmenter, embedder: dinov2}
  frames: 16
  skip_tag: cross_domain
