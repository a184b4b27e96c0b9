defaults:
  - command
  - _self_
  - perception: paper
  - optional judges: ${perception}

source: ??? # a folder of videos, a public data set, another trainer's table, or scenes
kind: null # what the source is; null recognises it
media: null # where an annotation file's paths start from, if not beside it
out: outputs/curate # gets scenes.jsonl, benchmark.jsonl, report.html and dropped.csv

frames: 49 # of a training clip
fps: 16
pixels: 921600 # larger frames are shrunk to this many for the models; 1280x720
views: 2 # frames on each side of a clip that references are cut from

skip: [] # names of steps
steps: # in order; each adds only what a clip lacks
  shots: {_target_: datamodules.curation.cutting.Shots, ratio: 3.0, change: 15.0}
  motion:
    _target_: datamodules.curation.filters.Motion
    flow: ${perception.flow}
    least: 0.005 # mean flow, in the frame's shorter side a second
  aesthetics:
    _target_: datamodules.curation.filters.Aesthetics
    rater: ${perception.aesthetic}
    least: 4.0 # of 10
    frames: 4
  subjects:
    _target_: datamodules.curation.describing.Subjects
    vlm: ${perception.vlm}
    detector: ${perception.detector}
    frames: 2
    prompt: What are the main moving subjects in these frames of a video? List their short names, separated by commas.
    naming: What is the main subject of this image? Answer with its short name only.
  boxes:
    _target_: datamodules.curation.locating.Boxes
    detector: ${perception.detector}
    embedder: ${perception.dino}
    frames: 3
    least_area: 0.005 # of the frame
    most_subjects: 12 # a clip in which more are detected is a crowd
  movers:
    _target_: datamodules.curation.filters.Movers
    flow: ${perception.flow}
    least: 0.01 # mean flow in a subject's box, less the camera's
  masks: {_target_: datamodules.curation.locating.Masks, segmenter: "${perception.segmenter}"}
  links: {_target_: datamodules.curation.locating.Links, detector: "${perception.detector}"}
  jumps:
    _target_: datamodules.curation.filters.Jumps
    most: 0.5 # of the box's longest side in the clip
  references:
    _target_: datamodules.curation.references.References
    segmenter: ${perception.segmenter}
    judge: ${oc.select:judges.references,${perception.vlm}}
    least_sets: 2 # CCL draws two
    most_subjects: 5 # DomainShuttle's reference slots
    least_side: 48 # pixels, of a cut-out's longer side
    least_share: 0.5 # of the subject's area at the clip's ends
    prompt: >-
      The first image shows a {name}. Does the second image show the same {name}, sharp and mostly whole?
      Answer yes or no.
  tracks:
    _target_: datamodules.curation.tracking.Tracks
    tracker: ${perception.tracker}
    subject_points: 48 # about this many on each
    camera_points: 192
  domains:
    _target_: datamodules.curation.describing.Domains
    judge: ${oc.select:judges.domains,${perception.vlm}}
    medium: Is this a real photo, or artwork such as a cartoon, a painting or a render? Answer photo or artwork.
    kind: Is this a person, an animal, an object or a place? Answer with one word.
  captions:
    _target_: datamodules.curation.describing.Captions
    vlm: ${perception.vlm}
    frames: 4
    tokens: 128
    prompt: Describe this video in two or three sentences. Say who or what is in it, how they move, and where they are.
    still_prompt: Describe this image in two or three sentences.

benchmark: # held out in the manner of DreamOmni Bench, whose sizes these are
  share: 0.02 # the chance that a source is kept out of training
  single: 436 # the most clips with one subject
  multi: 591 # and with several
  seed: 0

previews: 12 # on the page, of each outcome
run:
  accelerator: auto # cpu or cuda
  devices: auto # a task on every GPU, or one on the CPU
