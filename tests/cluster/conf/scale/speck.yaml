# @package _global_
# The least that trains, with all that the tests depend on pinned.
defaults: [tiny, _self_]

backbone:
  shape: {width: 24, ffn_width: 24, heads: 2, depth: 1}
height: 32
width: 32
frames: 5
precision: fp32
optimiser: {name: adamw}
test: {cases: 2, shown: 1, probes: false}
data:
  videos: {edited: {weight: 0}}
supervised: [video]
stages:
  pretrain: {steps: 2, batch: 2, data: images, stills: 0.0, local_heads: [0]}
  video: {steps: 40, batch: 2, lr: 0.002, stills: 0.0}
run: {workers: 1, micro_batch: 1, save_minutes: 600, save_steps: null, validate_steps: null}
