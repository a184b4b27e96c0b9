# Ours: how often a subject matches another's reference best.
identity_swap:
  _target_: components.metrics.subjects.IdentitySwap
  models: {detector: detector, embedder: dino}
  frames: null
