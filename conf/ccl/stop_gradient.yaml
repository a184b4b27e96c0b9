# Cross-Pair Consistent Loss (DomainShuttle, Eq. 6), in the stages that set `cross_pair`.
_target_: components.ccl.StopGradientCCL
weight: 0.1 # section 4.1
