# The built-in world. Its `edited` clips, like Ditto-1M's, show subjects in other styles than their references.
images:
  world: {_target_: datamodules.world.world.World, weight: 1, split: images, size: 1000000, restyled: 0.5}
videos:
  originals: {_target_: datamodules.world.world.World, weight: 1, split: originals, size: 1000000, restyled: 0.0}
  edited: {_target_: datamodules.world.world.World, weight: 1, split: edited, size: 1000000, restyled: 1.0}
test: {_target_: datamodules.world.world.World, split: test, size: 10000, restyled: 0.5}

label: built-in world
rank_by: identity_anywhere # the metric that ranks generated preference pairs
probes: {other_references: identity, without_tracks: epe}
metrics:
  identity: {_target_: datamodules.world.identity_metrics.Identity}
  identity_anywhere: {_target_: datamodules.world.identity_metrics.IdentityAnywhere}
  hue_similarity:
    _target_: components.metrics.subjects.RegionSimilarity
    detector: {_target_: datamodules.world.perception.ColourDetector}
    embedder: {_target_: datamodules.world.perception.HueEmbedder}
  domain_accuracy:
    _target_: components.metrics.subjects.DomainAccuracy
    detector: ${..hue_similarity.detector}
    judge: {_target_: datamodules.world.perception.StyleJudge}
  miou: {_target_: components.metrics.motion.MeanIoU, detector: "${..hue_similarity.detector}"}
  epe:
    _target_: components.metrics.motion.EndPointError
    tracker: {_target_: datamodules.world.perception.PatchTracker}
  epe_subjects: {_target_: components.metrics.motion.EndPointError, tracker: "${..epe.tracker}", camera: false}
  epe_camera: {_target_: components.metrics.motion.EndPointError, tracker: "${..epe.tracker}", camera: true}
