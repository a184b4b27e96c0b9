defaults: [wan, _self_]

source: Wan-AI/Wan2.1-T2V-1.3B-Diffusers
shape: {width: 1536, ffn_width: 8960, heads: 12, depth: 30}
