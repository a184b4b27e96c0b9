# Video-Reference DualRoPE (DomainShuttle, Eq. 5).
_target_: components.rope.DualRoPE
