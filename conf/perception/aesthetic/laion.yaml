_target_: components.perception.raters.AestheticHead
weights: BestWishYsh/OpenS2V-Weight
licence: Apache-2.0
