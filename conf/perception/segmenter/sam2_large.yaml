_target_: components.perception.segmenters.Sam2
weights: facebook/sam2.1-hiera-large
licence: Apache-2.0
