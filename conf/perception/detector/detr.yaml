# It knows COCO's 80 classes. A name that is none of them is never found.
_target_: components.perception.detectors.Detr
weights: facebook/detr-resnet-50
licence: Apache-2.0
threshold: 0.5
namer: ${perception.clip} # a second opinion on each box's class; null leaves it to DETR
synonyms:
  person: [man, men, woman, women, boy, girl, child, children, kid, baby, lady, guy, human, people, pedestrian]
  car: [automobile, sedan, suv, hatchback, taxi]
  truck: [lorry]
  bicycle: [bike]
  motorcycle: [motorbike]
  airplane: [aeroplane, plane, aircraft]
  boat: [ship]
  dog: [puppy]
  cat: [kitten]
  sports ball: [ball]
  couch: [sofa]
  dining table: [table]
  tv: [television]
  cell phone: [phone]
  cup: [mug]
