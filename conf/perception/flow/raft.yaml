_target_: components.perception.flow.Raft
weights: C_T_SKHT_V2 # torchvision's name for them, or a file
licence: BSD-3-Clause
