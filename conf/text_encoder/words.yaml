# A fixed vector per word. It has no weights.
_target_: components.codecs.weightless.WordEncoder
