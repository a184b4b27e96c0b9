title: DomainShuttle's modules
paper: DomainShuttle, Table 2 (Wan2.2-A14B)
overrides: [experiment=domainshuttle]
columns:
  - {metric: identity_anywhere/cross_domain, paper_metric: "NANO-CLIP"}
  - {metric: domain_accuracy/cross_domain, paper_metric: "CD-Score"}
  - {metric: identity_anywhere/in_domain, paper_metric: "DINO-I"}
  - {metric: hue_similarity/in_domain, paper_metric: "CLIP-I"}
rows:
  - name: "Naive method"
    overrides: [mot=shared, rope=temporal_concat, ccl=none]
    quoted:
      {identity_anywhere/cross_domain: 0.601, domain_accuracy/cross_domain: 0.697,
       identity_anywhere/in_domain: 0.356, hue_similarity/in_domain: 0.675}
  - name: "Dual self-attention"
    overrides: [mot=dual_attention, rope=temporal_concat, ccl=none]
    compare: "Naive method"
    quoted:
      {identity_anywhere/cross_domain: 0.609, domain_accuracy/cross_domain: 0.715,
       identity_anywhere/in_domain: 0.367, hue_similarity/in_domain: 0.683}
  - name: "Domain-MoT"
    overrides: [rope=temporal_concat, ccl=none]
    compare: "Dual self-attention"
    quoted:
      {identity_anywhere/cross_domain: 0.627, domain_accuracy/cross_domain: 0.783,
       identity_anywhere/in_domain: 0.396, hue_similarity/in_domain: 0.697}
  - name: "Domain-MoT + DualRoPE"
    overrides: [ccl=none]
    compare: "Domain-MoT"
    quoted:
      {identity_anywhere/cross_domain: 0.629, domain_accuracy/cross_domain: 0.813,
       identity_anywhere/in_domain: 0.394, hue_similarity/in_domain: 0.688}
  - name: "Domain-MoT + DualRoPE + CCL"
    compare: "Domain-MoT + DualRoPE"
    quoted:
      {identity_anywhere/cross_domain: 0.636, domain_accuracy/cross_domain: 0.861,
       identity_anywhere/in_domain: 0.400, hue_similarity/in_domain: 0.690}
