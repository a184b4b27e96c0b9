defaults: [wan, _self_]

source: Wan-AI/Wan2.1-T2V-14B-Diffusers
shape: {width: 5120, ffn_width: 13824, heads: 40, depth: 40}
