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
noise: {lowest: 0.4} # the sampler's last step starts at 0.5
# So few steps leave no time for conditions that are mostly withheld. The world varies its own references.
dropping: {prompt: 0.02, boxes: 0.04, tracks: 0.04, references: 0.02, first_frame: 0.02}
augmentation: {probability: 0.0}
track_sampling: {object_aware: 0.15, grid: [8, 16], least_kept: 0.8}
optimiser: {name: muon, betas: [0.9, 0.95], warmup: 20, cooldown: 1.0}

stages:
  pretrain: {steps: 200, batch: 8, lr: 8e-3, stills: 0.85}
  image: {steps: 50, batch: 8, lr: 4e-3}
  video: {steps: 1000, batch: 8, lr: 8e-3, weight_decay: 0.0, stills: 0.85}
  pairs: {scenes: 192, test_scenes: 64, samples: 3}
  reward_model:
    {steps: 2600, batch: 8, lr: 1e-3, backbone_lr: 3e-3, shift: 0.6, stills: 0.45, mixture: {pasted: 2.5}, test_pairs: 64}
  feedback: {steps: 60, batch: 8, lr: 2e-4}

run: {micro_batch: 16, workers: 0, checkpoint_blocks: false, save_minutes: 0.5, validate_steps: 500, validate_cases: 4}
