_target_: components.perception.raters.AestheticHead
weights: BestWishYsh/OpenS2V-Weight
licence: Apache-2.0
clip:
  _target_: components.perception.embedders.OpenClip
  architecture: ViT-L-14-quickgelu
  weights: openai
  licence: MIT
