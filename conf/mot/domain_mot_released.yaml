# Domain-MoT as the released DomainShuttle checkpoint has it.
_target_: components.mot.ReleasedDomainMoT
