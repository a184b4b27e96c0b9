# Five slots are the fewest that either paper's release has.
title: Dense against packed tokens
overrides: [experiment=unified, lirm=none, layout.slots=5]
columns:
  - {metric: identity}
  - {metric: domain_accuracy}
  - {metric: miou}
  - {metric: epe, higher_is_better: false}
  - {metric: seconds_per_step, higher_is_better: false}
rows:
  - name: "Dense"
    overrides: [layout=dense]
  - name: "Packed"
    overrides: [layout=packed]
    compare: "Dense"
