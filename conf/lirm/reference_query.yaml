# The Latent Identity Reward Model: references query the video (DreamVideo-Omni, Eq. 3 and 4).
_target_: components.lirm.LIRM
blocks: ${backbone.reward_blocks}
loss: bce # or bradley_terry
