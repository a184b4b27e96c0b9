# It knows COCO's 80 classes. A name that is none of them is never found.
_target_: components.perception.detectors.Detr
weights: facebook/detr-resnet-50
licence: Apache-2.0
threshold: 0.5
