"""Videos in TensorBoard, as animated GIFs. PyTorch's `add_video` would need moviepy, and skips them without it."""

import io

from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from components.pictures import to_image

LONGEST_SIDE = 640


def as_gif(video: Tensor, fps: float) -> bytes:
    frames = [to_image(frame, LONGEST_SIDE) for frame in video]
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=1000 / fps, loop=0)
    return gif.getvalue()


def add_gif(writer: SummaryWriter, tag: str, gif: bytes, step: int) -> None:
    width, height = Image.open(io.BytesIO(gif)).size
    image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=gif)
    writer._get_file_writer().add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)
