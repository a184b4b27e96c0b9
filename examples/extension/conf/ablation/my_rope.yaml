title: Stacked references against DualRoPE
overrides: [experiment=unified, lirm=none]
columns:
  - {metric: identity}
  - {metric: epe}
rows:
  - name: DualRoPE
  - name: Stacked
    overrides: [rope=stacked]
    compare: DualRoPE
