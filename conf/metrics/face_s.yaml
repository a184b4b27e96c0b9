# DreamVideo-Omni's Face-S.
face_s:
  _target_: components.metrics.faces.FaceSimilarity
  models: {faces: face}
  frames: null
