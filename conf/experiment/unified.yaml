# @package _global_
# Both papers in one packed model: DomainShuttle's two stages, with motion in the second, then the reward stages.
defaults:
  - override /backbone: wan21_1_3b
  - override /mot: domain_mot
  - override /rope: dual
  - override /ccl: stop_gradient
  - override /binding: group_role
  - override /injection: hierarchical
  - override /layout: packed
  - override /lirm: reference_query
  - override /data: scenes

tracks: true
box_weight: 2.0
dropping: {boxes: 0.5, tracks: 0.5, references: 0.1, first_frame: 0.1}
augmentation: {probability: 0.5}

supervised: [image, video]
stages:
  video: {freeze: ["blocks.*.cross_attn.*"]}
