# DomainShuttle's GMEScore, from OpenS2V-Eval.
gme_score:
  _target_: components.metrics.frames.PromptSimilarity
  models: {embedder: gme}
  frames: 32
