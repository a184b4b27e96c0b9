title: The reward's weight
paper: DreamVideo-Omni, Table X (Wan2.1-1.3B)
overrides: [experiment=dreamvideo_omni]
columns:
  - {metric: identity/single, paper_metric: "R-DINO"}
  - {metric: miou/single, paper_metric: "mIoU"}
  - {metric: epe/single, paper_metric: "EPE"}
  - {metric: identity/multi, paper_metric: "R-DINO"}
  - {metric: miou/multi, paper_metric: "mIoU"}
  - {metric: epe/multi, paper_metric: "EPE"}
rows:
  - name: "Weight 0.01"
    overrides: [stages.feedback.reward_weight=0.01]
    compare: "Weight 0.10"
    quoted:
      {identity/single: 0.505, miou/single: 0.560, epe/single: 9.85,
       identity/multi: 0.518, miou/multi: 0.557, epe/multi: 6.70}
  - name: "Weight 0.10"
    overrides: [stages.feedback.reward_weight=0.10]
    quoted:
      {identity/single: 0.499, miou/single: 0.558, epe/single: 9.31,
       identity/multi: 0.524, miou/multi: 0.570, epe/multi: 6.08}
  - name: "Weight 0.25"
    overrides: [stages.feedback.reward_weight=0.25]
    compare: "Weight 0.10"
    quoted:
      {identity/single: 0.492, miou/single: 0.555, epe/single: 9.65,
       identity/multi: 0.515, miou/multi: 0.538, epe/multi: 5.95}
  - name: "Weight 0.50"
    overrides: [stages.feedback.reward_weight=0.50]
    compare: "Weight 0.10"
    quoted:
      {identity/single: 0.482, miou/single: 0.541, epe/single: 9.75,
       identity/multi: 0.504, miou/multi: 0.530, epe/multi: 6.73}
  - name: "Weight 1.00"
    overrides: [stages.feedback.reward_weight=1.00]
    compare: "Weight 0.10"
    quoted:
      {identity/single: 0.350, miou/single: 0.350, epe/single: 25.00,
       identity/multi: 0.380, miou/multi: 0.380, epe/multi: 15.06}
