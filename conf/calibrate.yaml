defaults: [command, _self_]

model: ??? # DreamVideo-Omni's release, or any model with rope=condition_aware
scenes: ??? # a few clips that have a video and references
out: outputs/calibrate # gets calibration.json
wan: null # where the VAE and the text encoder are
device: null
seed: 0
sigmas: [0.7, 0.95] # noise levels at which each clip is tried
near: [-32, 64] # every time index from the first of these to the second is tried
far: [99, 100, 127, 128, 199, 200, 255, 256, 499, 500, 511, 512, 999, 1000, 1022, 1023] # and these
rounds: 2 # of searching the reference time, then the padding time
