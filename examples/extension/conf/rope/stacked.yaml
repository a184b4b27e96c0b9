_target_: stacked_rope.StackedRoPE
gap: 2
