defaults: [command, _self_]

scenes: ??? # a scenes file, or a release's cases
out: outputs/inspect
height: 480
width: 832
frames: 49
fps: 16
geometry: {frame_stride: 4, pixel_stride: 1, patch: 1} # Wan's rule for frames; sizes are checked by each model
