# Folds pixels into channels. It has no weights.
_target_: components.codecs.weightless.PixelCodec
