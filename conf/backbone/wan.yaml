# Any Wan2.1 or Wan2.2 text-to-video model. Its sizes and experts are read from `backbone.source`.
source: ??? # a hub id or a folder, in the original or the diffusers layout
boundary: null # the sigma at which the high-noise expert hands over
embedding_std: 0.02 # the starting size of group and role embeddings
reward_blocks: 8 # how many of its blocks the reward model takes
shape: null
codec: {name: wan_vae, source: '${..source}'}
text_encoder: {name: umt5, source: '${..source}', length: '${oc.select:..shape.text_length,null}'} # null: the source's
