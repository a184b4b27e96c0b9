_target_: components.perception.segmenters.Sam2
weights: facebook/sam2.1-hiera-tiny
licence: Apache-2.0
side: 512 # half of what it was trained at: several times faster, with coarser edges
