title: Second
columns: [{metric: identity}]
rows:
  - name: Shared
    overrides: [stages.video.lr=0.002, data.videos.originals._target_=hazards.Slow]
  - name: Failing
    overrides: [stages.video.lr=0.003, data.videos.originals._target_=hazards.Broken]
