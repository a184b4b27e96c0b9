"""Images and videos: read upright, in RGB and on white; written as H.264 that a browser plays."""

from datamodules.media.cover import Cover
from datamodules.media.images import read_image
from datamodules.media.sources import Source, open_source
from datamodules.media.writing import video_comment, write_video

__all__ = ["Cover", "Source", "open_source", "read_image", "video_comment", "write_video"]
