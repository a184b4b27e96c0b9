# The video queries the references (DreamVideo-Omni, Table VIII).
_target_: components.lirm.ReferenceAsKeyValue
blocks: ${backbone.reward_blocks}
loss: bce # or bradley_terry
