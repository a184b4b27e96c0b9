# The paper shows pictures only. `partial` cases have a subject that is split over two references.
title: DualRoPE's offset, by subject or by image
paper: DomainShuttle, Fig. 5c (Wan2.2-A14B)
overrides: [experiment=domainshuttle]
columns:
  - {metric: identity_anywhere}
  - {metric: hue_similarity}
  - {metric: identity_anywhere/partial}
  - {metric: hue_similarity/partial}
rows:
  - name: "By image"
    overrides: [rope=dual_per_image]
  - name: "By subject"
    compare: "By image"
