clip: {_target_: blocks.Colours, weights: exact, batch: 16}
dino: ${.clip}
dinov2: ${.clip}
gme: ${.clip}
face: {_target_: blocks.BlobFaces}
detector: {_target_: blocks.Blobs}
segmenter: {_target_: blocks.Outlines}
tracker: {_target_: components.perception.trackers.LucasKanade}
aesthetic: {_target_: blocks.Redness}
quality: {_target_: blocks.StandIn}
editor: {_target_: blocks.Bluing}
vlm: {_target_: components.perception.endpoint.Endpoint, weights: judge, url: null, retries: 0, key_variable: NO_KEY}
