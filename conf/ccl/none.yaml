# No Cross-Pair Consistent Loss.
_target_: components.ccl.NoCCL
