# DreamVideo-Omni's CLIP-T. `models` gives each argument one of perception's roles.
clip_t:
  _target_: components.metrics.frames.PromptSimilarity
  models: {embedder: clip}
  frames: null
