# References have their own QKV (DomainShuttle, Table 2, row 1).
_target_: components.mot.DualAttention
