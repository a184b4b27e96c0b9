# @package _global_
# Any experiment on the built-in world, in minutes on a CPU. Every experiment gets the same numbers.
defaults:
  - override /backbone: tiny
  - override /layout: packed
  - override /data: world

height: 32
width: 32
frames: 5
fps: 4
sampler: {solver: euler, steps: 6, guidance: 1.0, low_noise_guidance: null}
test: {cases: 128}

precision: fp32
noise: {lowest: 0.3} # the sampler's last step starts at 0.5
# A few hundred steps leave no time for conditions that are mostly withheld. The world varies its own references.
dropping: {prompt: 0.05, boxes: 0.1, tracks: 0.1}
augmentation: {probability: 0.0}
track_sampling: {object_aware: 0.15, grid: [8, 16], least_kept: 0.8}
optimiser: {name: muon, betas: [0.9, 0.95], warmup: 10, cooldown: 1.0}

stages:
  pretrain: {steps: 100, batch: 12, lr: 6e-3}
  image: {steps: 50, batch: 12, lr: 3e-3}
  video: {steps: 700, batch: 12, lr: 6e-3, weight_decay: 0.0}
  pairs: {scenes: 96, test_scenes: 32}
  reward_model: {steps: 300, batch: 12, lr: 2e-3, backbone_lr: 2e-3, shift: 1.0, test_pairs: 64}
  feedback: {steps: 30, batch: 12, lr: 1e-4}

run: {micro_batch: 32, workers: 0, checkpoint_blocks: false, save_minutes: 0.5, validate_steps: 250}
