# DreamVideo-Omni's EPE.
epe:
  _target_: components.metrics.motion.EndPointError
  models: {tracker: tracker}
  camera: null # true keeps only the camera's tracks, and false only the subjects'
