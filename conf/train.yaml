defaults:
  - command
  - stages
  - _self_
  - backbone: tiny
  - mot: shared
  - rope: temporal_concat
  - ccl: none
  - binding: none
  - injection: none
  - layout: packed
  - lirm: none
  - data: world
  - perception: null
  - metrics: []
  - strategy: auto
  - experiment: unified
  - scale: tiny

out: outputs/train # gets model/, metrics.json, videos/ and tensorboard/; in a sweep, a sub-folder per job
store: outputs/store # stages, scene indexes and the cache, shared by all runs
seed: 0
dry_run: false # print the plan and its estimated memory, and stop
max_steps: null # to try a set-up: cut every stage to this many steps, and pairs to twice as many
stop_after: null # the last stage to train: image, video or reward_model

tracks: false # whether the model has a track stream
reference_fit: letterbox # or stretch_or_columns, as the DreamVideo-Omni release does
height: 480
width: 832
frames: 49
fps: 16
# Further shapes that the clips of scenes files may train at, as in buckets.sizes=[[480,832],[624,624]].
buckets:
  sizes: [] # each is [width, height]; a clip takes the nearest aspect
  frames: [] # shorter lengths; a clip takes the longest that it fills

sampler: {solver: unipc, steps: 50, shift: 5.0, guidance: 5.0, low_noise_guidance: null, negative_prompt: ""}

test:
  cases: 256 # the first this many of the data's test clips
  shown: 6 # how many of them are also written as videos
  probes: false # also sample with another scene's references, and without tracks

# How it runs. Nothing here changes a stage's key.
run:
  jobs: 1 # stages at once on this machine; `auto` is one per core, or one if there is a GPU
  accelerator: auto # cpu or cuda
  devices: auto # every GPU, or one CPU process; under SLURM, the launcher says
  cache: true # encode the targets and prompts of scenes files before training, into `store`
  gpu_gb: 80 # a GPU's memory, which a dry run holds its estimate against
  micro_batch: 1 # the most samples that a device takes in one pass; accumulation makes up the global batch
  workers: 4 # data loading processes per device
  checkpoint_blocks: true # recompute each block's activations in the backward pass
  keep_share: 0.7 # of the GPU memory that this leaves spare, how much may hold matrix products, so as not to redo them
  compile: false # compile the blocks; not with ZeRO-3
  save_minutes: 30
  save_steps: null # also save at every multiple of this
  log_steps: 10
  validate_steps: 1000
  validate_cases: 8
