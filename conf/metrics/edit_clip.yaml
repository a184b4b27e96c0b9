# DomainShuttle's NANO-CLIP and Qwen-CLIP.
edit_clip:
  _target_: omnishuttle.evaluation.edits.edit_similarity
  models: {embedder: clip}
  folder: null # holds <id>/*.png or <id>.png; with null, evaluate has perception's editor make them
  frames: 16
  skip_tag: in_domain
