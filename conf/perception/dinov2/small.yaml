_target_: components.perception.embedders.DinoV2
weights: facebook/dinov2-small
licence: Apache-2.0
