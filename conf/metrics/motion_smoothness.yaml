# DomainShuttle's MS, from OpenS2V-Eval.
motion_smoothness:
  _target_: components.metrics.frames.MotionSmoothness
  models: {rater: quality}
  jump: 0.025
