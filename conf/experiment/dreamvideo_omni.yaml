# @package _global_
# DreamVideo-Omni (arXiv 2603.12257), section IV-A. Its stages' numbers are the defaults in stages.yaml.
defaults:
  - override /backbone: wan21_1_3b
  - override /rope: condition_aware
  - override /binding: group_role
  - override /injection: hierarchical
  - override /layout: dense
  - override /lirm: reference_query
  - override /data: scenes

tracks: true
box_weight: 2.0
dropping: {boxes: 0.5, tracks: 0.5}
augmentation: {probability: 0.5}
