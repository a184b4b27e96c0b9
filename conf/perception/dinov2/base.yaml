_target_: components.perception.embedders.DinoV2
weights: facebook/dinov2-base
licence: Apache-2.0
