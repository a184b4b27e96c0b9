# DomainShuttle's CD-Score and Qwen-Score.
judge_score:
  _target_: components.metrics.judging.JudgeScore
  models: {judge: vlm}
  prompt_file: null # your own rubric, with {prompt} and {subject} where those go
  frames: 16
  skip_tag: in_domain
