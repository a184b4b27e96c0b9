# The papers' models. Swap one with perception/detector=detr; change a setting with perception.detector.threshold=0.4.
defaults:
  - clip: vit_b32
  - dino: vit_s16
  - dinov2: base
  - face: arcface
  - detector: grounding_dino
  - segmenter: sam2_large
  - tracker: cotracker3
  - flow: raft
  - vlm: qwen3_vl
  - aesthetic: laion
  - gme: qwen2_vl
  - quality: q_align
  - editor: qwen_image_edit
