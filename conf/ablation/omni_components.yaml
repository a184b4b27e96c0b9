title: DreamVideo-Omni's components
paper: DreamVideo-Omni, Table VII (Wan2.1-1.3B)
overrides: [experiment=dreamvideo_omni]
columns:
  - {metric: identity/single, paper_metric: "R-DINO"}
  - {metric: miou/single, paper_metric: "mIoU"}
  - {metric: epe/single, paper_metric: "EPE"}
  - {metric: identity/multi, paper_metric: "R-DINO"}
  - {metric: miou/multi, paper_metric: "mIoU"}
  - {metric: epe/multi, paper_metric: "EPE"}
rows:
  - name: "Without condition-aware RoPE"
    overrides: [rope=temporal_concat, lirm=none]
    compare: "Stage 1"
    quoted:
      {identity/single: 0.139, miou/single: 0.274, epe/single: 30.22,
       identity/multi: 0.157, miou/multi: 0.278, epe/multi: 20.71}
  - name: "Without group and role embeddings"
    overrides: [binding=none, lirm=none]
    compare: "Stage 1"
    quoted:
      {identity/single: 0.486, miou/single: 0.524, epe/single: 26.24,
       identity/multi: 0.503, miou/multi: 0.459, epe/multi: 20.69}
  - name: "Without hierarchical injection"
    overrides: [injection=input_only, lirm=none]
    compare: "Stage 1"
    quoted:
      {identity/single: 0.508, miou/single: 0.400, epe/single: 31.84,
       identity/multi: 0.510, miou/multi: 0.289, epe/multi: 25.56}
  - name: "Stage 1"
    overrides: [lirm=none]
    quoted:
      {identity/single: 0.483, miou/single: 0.556, epe/single: 10.53,
       identity/multi: 0.506, miou/multi: 0.532, epe/multi: 6.80}
  - name: "Further supervised steps"
    overrides: [stages.feedback.reward_weight=0]
    compare: "Stage 1"
    quoted:
      {identity/single: 0.487, miou/single: 0.561, epe/single: 10.01,
       identity/multi: 0.512, miou/multi: 0.556, epe/multi: 6.29}
  - name: "Full"
    compare: "Further supervised steps"
    quoted:
      {identity/single: 0.499, miou/single: 0.558, epe/single: 9.31,
       identity/multi: 0.524, miou/multi: 0.570, epe/multi: 6.08}
