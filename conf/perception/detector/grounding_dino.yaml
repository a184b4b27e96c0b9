_target_: components.perception.detectors.GroundingDino
weights: IDEA-Research/grounding-dino-base
licence: Apache-2.0
threshold: 0.35
