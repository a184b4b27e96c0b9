# Nothing says which reference, box and tracks go together.
_target_: components.binding.NoBinding
