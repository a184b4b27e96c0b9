title: The reward model's design
paper: DreamVideo-Omni, Table VIII (Wan2.1-1.3B)
overrides: [experiment=dreamvideo_omni, stop_after=reward_model]
columns:
  - {metric: reward_accuracy_0.0-0.2, paper_metric: "accuracy, t 0.0 to 0.2"}
  - {metric: reward_accuracy_0.2-0.4, paper_metric: "accuracy, t 0.2 to 0.4"}
  - {metric: reward_accuracy_0.4-0.6, paper_metric: "accuracy, t 0.4 to 0.6"}
  - {metric: reward_accuracy_0.6-0.8, paper_metric: "accuracy, t 0.6 to 0.8"}
  - {metric: reward_accuracy_0.8-1.0, paper_metric: "accuracy, t 0.8 to 1.0"}
  - {metric: reward_accuracy, paper_metric: "mean accuracy"}
  - {metric: reward_accuracy_replaced}
  - {metric: reward_accuracy_drifting}
  - {metric: reward_accuracy_pasted}
  - {metric: reward_accuracy_generated}
rows:
  - name: "Default"
    quoted:
      {reward_accuracy_0.0-0.2: 0.702, reward_accuracy_0.2-0.4: 0.722, reward_accuracy_0.4-0.6: 0.709,
       reward_accuracy_0.6-0.8: 0.724, reward_accuracy_0.8-1.0: 0.743, reward_accuracy: 0.720}
  - name: "Bradley-Terry loss"
    overrides: [lirm.loss=bradley_terry]
    compare: "Default"
    quoted:
      {reward_accuracy_0.0-0.2: 0.491, reward_accuracy_0.2-0.4: 0.657, reward_accuracy_0.4-0.6: 0.681,
       reward_accuracy_0.6-0.8: 0.706, reward_accuracy_0.8-1.0: 0.743, reward_accuracy: 0.656}
  - name: "Reference as key and value"
    overrides: [lirm=reference_key_value]
    compare: "Default"
    quoted:
      {reward_accuracy_0.0-0.2: 0.451, reward_accuracy_0.2-0.4: 0.555, reward_accuracy_0.4-0.6: 0.415,
       reward_accuracy_0.6-0.8: 0.445, reward_accuracy_0.8-1.0: 0.408, reward_accuracy: 0.455}
  - name: "Tuning text and patch embeddings"
    overrides: ["stages.reward_model.freeze=[]"]
    compare: "Default"
    quoted:
      {reward_accuracy_0.0-0.2: 0.680, reward_accuracy_0.2-0.4: 0.718, reward_accuracy_0.4-0.6: 0.709,
       reward_accuracy_0.6-0.8: 0.716, reward_accuracy_0.8-1.0: 0.752, reward_accuracy: 0.715}
