_target_: components.perception.raters.RatingWords
vlm: ${perception.vlm}
