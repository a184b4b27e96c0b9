# The columns of DreamVideo-Omni's Table II. An optional metric is left out, with a note, if it has no model.
defaults: [r_clip, r_dino, face_s, miou, epe, clip_t, _self_]

face_s: {optional: true}
