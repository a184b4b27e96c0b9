# References have their own patch embedding, QKV and domain-aware AdaLN (DomainShuttle, Eq. 2 and 4).
_target_: components.mot.DomainMoT
