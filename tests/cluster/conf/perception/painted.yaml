# Exact models for footage of coloured squares, beside OpenCV's real flow and tracker.
defaults: [flow: dis, tracker: lucas_kanade]

detector: {_target_: painted.Detector}
segmenter: {_target_: painted.Segmenter}
vlm: {_target_: painted.Narrator}
dino: {_target_: components.metrics.perception.ColourHistogram}
aesthetic: {_target_: painted.Brightness}
