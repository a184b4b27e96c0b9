defaults: [wan21_14b, _self_]

source: Wan-AI/Wan2.2-T2V-A14B-Diffusers
boundary: 0.875
