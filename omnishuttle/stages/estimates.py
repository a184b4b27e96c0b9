"""What a dry run says about each training stage."""

from collections.abc import Sequence

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from omnishuttle.saying import say
from omnishuttle.stages.footprint import Footprint
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks


def amount(number: int) -> str:
    return f"{number / 1e9:.2f}B" if number >= 1e9 else f"{number / 1e6:.2f}M" if number >= 1e6 else f"{number:,}"


def span(pair: tuple[float, float], style: str) -> str:
    return "-".join(dict.fromkeys(format(number, style) for number in pair))


def remedy(job: Job, size: Footprint) -> str:
    if size.activations[0] > size.state:
        if not job.run["checkpoint_blocks"]:
            return "run.checkpoint_blocks=true"
        return "a smaller run.micro_batch" if job.run["micro_batch"] > 1 else "fewer frames or pixels, or layout=packed"
    if job.strategy.get("offload"):
        return "a smaller backbone or strategy.bucket"
    return "more GPUs, LoRA or strategy=zero3_offload" if job.strategy.get("stage") == 3 else "strategy=zero3 or LoRA"


def print_estimates(sizes: Sequence[tuple[Job, Footprint]], ranks: Ranks, console: Console) -> None:
    strategies = ", ".join(dict.fromkeys(job.strategy["name"] for job, _ in sizes))
    title = f"Estimates for {ranks}, strategy={escape(strategies)}"
    table = Table(title=title, title_justify="left", box=None, pad_edge=False)
    for heading in ("stage", "parameters", "trainable", "tokens per\nsample", "GB per\ndevice"):
        table.add_column(heading, overflow="fold", justify="left" if heading == "stage" else "right")
    warnings = []
    for job, size in sizes:
        (least, most), limit, key = size.gigabytes, job.run["gpu_gb"], job.stage.key
        numbers = amount(size.parameters), amount(size.trainable), span(size.tokens, ","), span(size.gigabytes, ".1f")
        table.add_row(escape(key), *numbers)
        if least > limit:
            warnings.append(f"{key} will not fit in run.gpu_gb={limit}, at {least:.0f} GB; try {remedy(job, size)}.")
        elif most > 0.8 * limit:
            warnings.append(
                f"{key} may not fit in run.gpu_gb={limit}, at up to {most:.0f} GB; try it with max_steps=2."
            )
    console.print(table)
    say(console, *warnings, style="yellow")
