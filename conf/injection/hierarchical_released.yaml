# Hierarchical injection as the released DreamVideo-Omni checkpoint has it.
_target_: components.injection.ReleasedHierarchical
