"""The `strategy` group: how training is spread over devices. Each option is given the number of ranks."""

from lightning.pytorch.strategies import DDPStrategy, Strategy


def ddp(ranks: int) -> Strategy:
    return DDPStrategy(gradient_as_bucket_view=True)


def auto(ranks: int) -> Strategy | str:
    return ddp(ranks) if ranks > 1 else "auto"
