# Video, references, padding and tracks are numbered one after another in time.
_target_: components.rope.TemporalConcat
