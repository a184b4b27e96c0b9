# Small, openly licensed models that run on a CPU. Their scores cannot be compared with the papers'.
defaults:
  - clip: vit_b32
  - dino: vit_s16
  - dinov2: small
  - face: none
  - detector: detr
  - segmenter: sam2_tiny
  - tracker: lucas_kanade
  - flow: dis
  - vlm: smolvlm
  - aesthetic: none
  - gme: none
  - quality: none
  - editor: none
