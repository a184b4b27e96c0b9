title: Which solver steps get a reward
paper: DreamVideo-Omni, Table IX (Wan2.1-1.3B)
overrides: [experiment=dreamvideo_omni]
columns:
  - {metric: identity/single, paper_metric: "R-DINO"}
  - {metric: miou/single, paper_metric: "mIoU"}
  - {metric: epe/single, paper_metric: "EPE"}
  - {metric: identity/multi, paper_metric: "R-DINO"}
  - {metric: miou/multi, paper_metric: "mIoU"}
  - {metric: epe/multi, paper_metric: "EPE"}
rows:
  - name: "Last 3 steps"
    overrides: [stages.feedback.last_steps=3]
    quoted:
      {identity/single: 0.494, miou/single: 0.543, epe/single: 9.98,
       identity/multi: 0.518, miou/multi: 0.573, epe/multi: 6.30}
  - name: "All steps"
    compare: "Last 3 steps"
    quoted:
      {identity/single: 0.499, miou/single: 0.558, epe/single: 9.31,
       identity/multi: 0.524, miou/multi: 0.570, epe/multi: 6.08}
