# The authors' tokens: a canvas per slot, padding slots, and a track map as large as the video.
_target_: components.layout.Dense
slots: 10
always_pad: false
