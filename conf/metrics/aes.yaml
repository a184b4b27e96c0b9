# DomainShuttle's AES, from OpenS2V-Eval.
aes:
  _target_: components.metrics.frames.Aesthetics
  models: {rater: aesthetic}
  frames: 32
