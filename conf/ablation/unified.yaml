# Every row has the same backbone, data, stages and steps. DomainShuttle has no reward, so its last steps are supervised.
title: Both papers in one model, against each alone
overrides: [experiment=unified]
columns:
  - {metric: identity_anywhere}
  - {metric: hue_similarity}
  - {metric: domain_accuracy}
  - {metric: identity}
  - {metric: miou}
  - {metric: epe}
rows:
  - name: "Unified"
  - name: "DomainShuttle"
    overrides: [binding=none, injection=none, tracks=false, box_weight=0, stages.feedback.reward_weight=0]
    compare: "Unified"
  - name: "DreamVideo-Omni"
    overrides: [mot=shared, rope=condition_aware, ccl=none, "stages.video.freeze=[]"]
    compare: "Unified"
