# Wan's umT5-XXL encoder.
_target_: components.codecs.umt5.UMT5
