# A stand-in for Q-Align on any local vision-language model.
_target_: components.perception.raters.RatingWords
vlm: ${perception.vlm}
