# Ours: how often a subject is a rigid paste of its reference.
copy_paste:
  _target_: components.metrics.pasting.CopyPaste
  models: {detector: detector}
  frames: 16
  threshold: 0.9
