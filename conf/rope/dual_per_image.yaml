# DualRoPE with every image treated as a new subject (DomainShuttle, Fig. 5c, and its release).
_target_: components.rope.DualRoPEPerImage
