# Every stage that a recipe can have. `supervised` and `lirm` choose among them; experiments and scales set the numbers.
supervised: [video] # in order, each from the one before

# Shared by the stages that train the generator.
precision: bf16 # of activations; the weights that the optimiser updates are always fp32
noise: {shift: 5.0, lowest: 0.0} # training sigmas: uniform, then shifted
box_weight: 0.0 # lambda 1 of DreamVideo-Omni's Eq. 2
dropping: {prompt: 0.1, references: 0.0, boxes: 0.0, tracks: 0.0, first_frame: 0.0}
augmentation: {probability: 0.0, degrees: 15.0, zoom: [0.8, 1.15], jitter: 0.2, blur: 1.5}
track_sampling: {object_aware: 0.5, grid: [4, 32], least_kept: 0.1, most: 256}
optimiser: {name: adamw, betas: [0.9, 0.999], eps: 1e-8, warmup: 0, cooldown: 0.0, clip: 1.0}
# Neither of these touches pre-training or the reward model.
ema: null # a decay such as 0.999: validation then samples from the averaged weights, and stages export them
lora: null # as in lora={rank:64}; `alpha` defaults to the rank, and `targets` to [blocks.*]

# Go on from a model folder or either release, taking its architecture and encoders. The rest are as for `generate`.
init: null
wan: null
reference_time: null
padding_time: null

# `batch` is global. `train` and `freeze` are wildcards over parameter names. `stills` is the share of a stage's
# steps, evenly spread, that train on single frames.
stages:
  pretrain: # text to video; it stands in for Wan's weights when the backbone has none
    steps: 1000
    batch: 16
    lr: 1e-4
    weight_decay: 0.0
    train: ["*"]
    freeze: []
    data: videos
    stills: 0.0
    local_heads: [4, 1, 2, 1] # per block, repeating: how many heads start out attending by position
  image: # DomainShuttle, section 4.1
    steps: 2000
    batch: 96
    lr: 1e-5
    weight_decay: 0.0
    train: ["patch_embedding*", "blocks.*.self_attn.*"]
    freeze: []
    data: images
    stills: 1.0
    motion: false
    cross_pair: false
  video: # DreamVideo-Omni's fine-tuning, section IV-A
    steps: 40000
    batch: 64
    lr: 5e-5
    weight_decay: 1e-3
    train: ["*"]
    freeze: []
    data: videos
    stills: 0.0
    motion: true
    cross_pair: true # whether it has CCL; `videos` leaves out its steps on single frames
  pairs: # the fine-tuned generator's own samples, ranked; ours, since the paper's pairs are private
    {scenes: 1000, test_scenes: 100, samples: 4, margin: 0.05}
  reward_model: # DreamVideo-Omni, section IV-A
    steps: 4000
    batch: 16
    lr: 1e-5
    backbone_lr: 1e-6
    weight_decay: 1e-2
    train: ["*"]
    freeze: ["backbone.text_embedding.*", "backbone.patch_embedding.*"]
    shift: 5.0
    stills: 0.0 # single frames make `replaced` pairs only
    mixture: {replaced: 1, drifting: 1, pasted: 1, generated: 1, labelled: 4} # weights of the kinds of pair
    labelled: null # a file of your own pairs
    labelled_test: null
    test_pairs: 128 # of each kind
  feedback: # DreamVideo-Omni, section IV-A
    steps: 3400
    batch: 16
    lr: 5e-6
    weight_decay: 1e-2
    train: ${..video.train}
    freeze: ${..video.freeze}
    data: ${..video.data}
    stills: 0.0
    motion: ${..video.motion}
    cross_pair: ${..video.cross_pair}
    reward_weight: 0.1 # lambda 2 of Eq. 8; with 0 these are just further supervised steps
    rollout_steps: ${sampler.steps}
    rollout_guidance: ${sampler.guidance}
    last_steps: null # reward only the last this many solver steps
