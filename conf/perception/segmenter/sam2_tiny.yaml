_target_: components.perception.segmenters.Sam2
weights: facebook/sam2.1-hiera-tiny
licence: Apache-2.0
