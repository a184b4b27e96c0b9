# @package _global_
# `scale=tiny` for one model alone: two CPU processes, and most of ten minutes spent on the video stage.
defaults:
  - tiny
  - _self_

test: {cases: 48, probes: true}
stages:
  pretrain: {steps: 100}
  image: {steps: 20}
  video: {steps: 1700, batch: 12, cross_pair: videos}
  pairs: {scenes: 12, test_scenes: 12}
  reward_model: {steps: 200, test_pairs: 16}
  feedback: {steps: 12}
run: {accelerator: cpu, devices: 2}
