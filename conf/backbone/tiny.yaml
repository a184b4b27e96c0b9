# A Wan transformer small enough for a laptop. With no weights to start from, it gets a pre-training stage.
source: null
boundary: null
embedding_std: 1.5
reward_blocks: 1
shape:
  width: 96
  ffn_width: 192
  heads: 4
  depth: 4
  channels: 12
  text_width: 64
  text_length: 16
  time_width: 64
  rope_theta: 100.0 # its grid is 8 tokens wide
  prediction: clean
codec: {name: pixel, frame_stride: 1, pixel_stride: 2, gain: 1.0}
text_encoder: {name: words, width: '${..shape.text_width}', length: '${..shape.text_length}'}
