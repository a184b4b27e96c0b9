# Only the tokens that show a subject or hold a track point, each at its dense position.
_target_: components.layout.Packed
slots: 10
always_pad: false
