# No reward stages.
_target_: null
