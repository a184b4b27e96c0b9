defaults:
  - command
  - _self_
  - perception: paper # or light, which runs on a CPU
  - metrics: dreamvideo_omni # or domainshuttle, or a list, as in metrics=[r_dino,miou]

scenes: ??? # a scene file, or a benchmark
videos: ??? # a folder of <id>.mp4; to compare, [baseline,ours] or {VACE:dir,Ours:dir}
out: ??? # receives metrics.json, evaluation.json, cases.csv and the report

# What the methods were asked for, as for `generate`. null takes it from the scene, or else from the video.
height: null
width: null
frames: null
fps: null
stretched: [] # the methods that stretch a scene to their own shape, where `generate` would crop it

sample_frames: null # look at this many frames of a video, in place of each metric's own number
shown: 4 # how many scenes the report shows as videos
device: null # cpu or cuda:N; null means a GPU if there is one
