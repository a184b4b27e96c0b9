"""The `strategy` group: how training is spread over devices. Each option is given the ranks' number and accelerator."""

import os

from lightning.pytorch.strategies import DDPStrategy, Strategy


def ddp(ranks: int, accelerator: str) -> Strategy:
    return DDPStrategy(gradient_as_bucket_view=True)


def auto(ranks: int, accelerator: str) -> Strategy | str:
    return ddp(ranks, accelerator) if ranks > 1 else "auto"


def zero(ranks: int, accelerator: str, stage: int, offload: bool, bucket: int, kept_whole: int = 0) -> Strategy:
    os.environ["DS_ACCELERATOR"] = accelerator  # DeepSpeed reads it as it is imported
    from lightning_modules.strategies.engine import Zero

    return Zero(stage, offload, bucket, kept_whole)
