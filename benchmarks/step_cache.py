"""What first-block caching gains and costs, on a model of the built-in world such as `make demo`'s."""

import argparse
import time
from dataclasses import replace

from components.metrics.scoring import by_metric, means, score_clip
from omnishuttle import Pipeline
from omnishuttle.evaluation.choosing import build_metrics
from omnishuttle.stages.assembly import open_source

SHOWN = ("identity", "miou", "epe")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="outputs/demo/model")
    parser.add_argument("--tolerances", nargs="+", type=float, default=[0, 0.05, 0.1, 0.2])
    parser.add_argument("--cases", type=int, default=32)
    arguments = parser.parse_args()
    pipeline = Pipeline.from_pretrained(arguments.model)
    data = pipeline.catalogue.compose("train", ["data=world"])[0]["data"]
    world = open_source(data["test"], pipeline.spec.format, pipeline.conditioner.geometry)
    metrics = build_metrics({name: data["metrics"][name] for name in SHOWN})
    clips = [world.clip(case) for case in range(arguments.cases)]
    for tolerance in arguments.tolerances:
        # Many steps, as Wan takes, and a shift that keeps them among the noise levels that the model was trained on.
        sampler = replace(pipeline.spec.sampler, steps=25, shift=20.0, step_cache=tolerance)
        generator, start = replace(pipeline.generator, sampler=sampler), time.process_time()
        videos = [generator([clip], [seed])[0] for seed, clip in enumerate(clips)]
        seconds = (time.process_time() - start) / len(clips)
        scores = means(by_metric({c.id: score_clip(metrics, v, c) for v, c in zip(videos, clips, strict=True)}))
        print(f"{tolerance}: {seconds:.2f} CPU s a video,", ", ".join(f"{name} {scores[name]:.3f}" for name in SHOWN))


if __name__ == "__main__":
    main()
