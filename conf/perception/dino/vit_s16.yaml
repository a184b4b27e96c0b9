_target_: components.perception.embedders.Timm
weights: timm/vit_small_patch16_224.dino
licence: Apache-2.0
