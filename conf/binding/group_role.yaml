# Group and role embeddings (DreamVideo-Omni, III-A3).
_target_: components.binding.GroupRole
groups: 20 # as in the release, which leaves row 0 unused
init_std: ${backbone.embedding_std}
