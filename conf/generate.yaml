defaults: [command, _self_]

model: ??? # a model folder, plain Wan or either release: a path or a hub id
scenes: ??? # a scene file, or either release's cases
out: ??? # receives <id>.mp4 and <id>.controls.mp4
seed: 0 # every scene takes the same one

# null means the model's own.
height: null
width: null
frames: null
fps: null
solver: null # unipc or euler
steps: null
shift: null
guidance: null # for both experts, unless low_noise_guidance is set too
low_noise_guidance: null
negative_prompt: null
step_cache: null # a tolerance such as 0.1 skips blocks on steps that change little; it changes the video

wan: null # where the VAE and the text encoder are: a Wan folder or hub id
reference_time: null # the two unpublished RoPE time indices that the DreamVideo-Omni release needs
padding_time: null

devices: null # a process for each, as in [cuda:0,cuda:2]; null means every GPU, or else the CPU
offload: false # keep the text encoder and the idle expert on the CPU
compile: false # compile the blocks, which takes minutes once
overwrite: false # replace videos in `out` that came from anything else
ignore_unsupported: false # drop the kinds of control that the model has no input for, instead of refusing the scene
