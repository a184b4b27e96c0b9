title: Training with edited videos
paper: DomainShuttle, Table 6 (Wan2.2-A14B)
overrides: [experiment=domainshuttle]
columns:
  - {metric: identity_anywhere/cross_domain, paper_metric: "NANO-CLIP"}
  - {metric: domain_accuracy/cross_domain, paper_metric: "CD-Score"}
  - {metric: identity_anywhere/in_domain, paper_metric: "DINO-I"}
  - {metric: hue_similarity/in_domain, paper_metric: "CLIP-I"}
rows:
  - name: "Without edited pairs"
    overrides: [data.videos.edited.weight=0]
    quoted:
      {identity_anywhere/cross_domain: 0.631, domain_accuracy/cross_domain: 0.823,
       identity_anywhere/in_domain: 0.432, hue_similarity/in_domain: 0.701}
  - name: "With edited pairs"
    compare: "Without edited pairs"
    quoted:
      {identity_anywhere/cross_domain: 0.636, domain_accuracy/cross_domain: 0.861,
       identity_anywhere/in_domain: 0.400, hue_similarity/in_domain: 0.690}
