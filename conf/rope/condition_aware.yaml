# Condition-aware 3D RoPE (DreamVideo-Omni, III-A3). The two times are ours: the paper gives none.
_target_: components.rope.ConditionAwareRoPE
reference_time: -16
padding_time: -32
