# @package _global_
# DomainShuttle (arXiv 2606.26058), section 4.1 and appendix B.1. The size and length are ours.
defaults:
  - override /backbone: wan22_a14b
  - override /mot: domain_mot
  - override /rope: dual
  - override /ccl: stop_gradient
  - override /layout: dense
  - override /data: domainshuttle

frames: 81
layout: {slots: 5, always_pad: true}
sampler:
  steps: ${by_experts:${backbone.boundary},50,40}
  guidance: ${by_experts:${backbone.boundary},3.0,4.0}
  low_noise_guidance: 3.0

supervised: [image, video]
stages:
  video: {steps: 12000, batch: 64, lr: 1e-5, weight_decay: 0.0, freeze: ["blocks.*.cross_attn.*"]}
