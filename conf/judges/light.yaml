# Who answers `curate`'s closed questions with `perception=light`, whose chat model is too small to.
# With a larger `perception/vlm`, give '~judges', and it answers them.
references:
  _target_: datamodules.curation.judges.Likeness
  embedder: ${perception.dino}
  least: 0.45 # about midway between DreamBooth's photos of one subject (0.67) and of different ones (0.20)
domains:
  _target_: datamodules.curation.judges.Nearest
  embedder: ${perception.clip}
  descriptions:
    photo: [a photo, a frame of a video]
    artwork: [a cartoon, a painting, a drawing]
    person: [a photo of a person]
    animal: [a photo of an animal]
    object: [a photo of an object, a photo of a vehicle, a photo of a toy, a photo of food]
    place: [a photo of a landscape, a photo of a street, a photo of a room]
