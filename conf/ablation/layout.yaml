# Five slots are the fewest that either paper's release has.
title: Dense against packed tokens
overrides: [experiment=unified, lirm=none, layout.slots=5]
columns:
  - {metric: identity}
  - {metric: domain_accuracy}
  - {metric: miou}
  - {metric: epe}
  - {metric: seconds_per_step}
rows:
  - name: "Dense"
    overrides: [layout=dense]
  - name: "Packed"
    overrides: [layout=packed]
    compare: "Dense"
