# The columns of DomainShuttle's Table 1. An optional metric is left out, with a note, if it has no model.
defaults: [aes, motion_smoothness, gme_score, edit_clip, judge_score, dino_i, clip_i, _self_]

aes: {optional: true}
motion_smoothness: {optional: true}
gme_score: {optional: true}
edit_clip: {optional: true}
