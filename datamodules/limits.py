"""Sizes past which input is refused at once, where it would otherwise exhaust time or memory."""

MAX_ANY_FILE_BYTES = 2**37
MAX_FILE_BYTES = 2**29  # of a scene file that is read whole
MAX_LINE_CHARACTERS = 2**26  # of a file that is read a line at a time
MAX_IMAGE_PIXELS = 80_000_000  # of an image, a mask or a video frame
MAX_SOURCE_FRAMES = 1_000_000
MAX_CLIP_FRAMES = 10_000
MAX_CLIP_PIXELS = 2_000_000_000  # frames x height x width
MAX_SUBJECTS = 64
MAX_REFERENCES = 256  # of a subject, over all its sets
MAX_TRACKS = 16_384  # of a scene
MAX_ARRAY_VALUES = 2**27  # of boxes or tracks, which are read whole
MAX_COORDINATE = 1_000_000
