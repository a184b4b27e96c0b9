title: First
columns: [{metric: identity}]
rows:
  - name: Cancelled
    overrides: [stages.video.lr=0.001, data.videos.originals._target_=hazards.Slow]
  - name: Interrupted
    overrides: [stages.video.lr=0.002, data.videos.originals._target_=hazards.Slow]
