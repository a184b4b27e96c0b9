# DreamVideo-Omni's mIoU.
miou:
  _target_: components.metrics.motion.MeanIoU
  models: {detector: detector}
  frames: null
