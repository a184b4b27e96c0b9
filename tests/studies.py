"""A small study whose methods can be told apart by their videos' brightness."""

import io
import json

import numpy as np
from footage import save_video
from PIL import Image
from rich.console import Console

from omnishuttle.catalogue import Catalogue
from omnishuttle.studies import study

LEVELS = {"method_bright": 220, "method_middle": 130, "method_dark": 40}


def run_study(*overrides, console=None):
    catalogue = Catalogue()
    assert study(catalogue.compose("study", overrides)[0], catalogue, console or Console(file=io.StringIO()))


def make_study(root, *overrides, scenes=2, prompt="Scene", build=True):
    """Every scene has a reference, and the first has a moving box. Files that are already there are kept."""
    if not (root / "scenes.json").exists():
        Image.new("RGBA", (16, 16), (255, 0, 0, 0)).save(root / "secret.png")
        records = [
            {"id": f"secret_{n}", "prompt": f"{prompt} {n}", "subjects": [{"references": "secret.png"}]}
            for n in range(scenes)
        ]
        records[0]["subjects"][0]["boxes"] = {0: [2, 4, 12, 20], 3: [14, 4, 24, 20]}
        records[0] |= {"size": [32, 24]} if scenes > 2 else {}
        (root / "scenes.json").write_text(json.dumps(records))
        for method, level in LEVELS.items():
            (root / method).mkdir()
            for record in records:
                save_video(root / method / f"{record['id']}.mp4", np.full((4, 24, 32, 3), level, np.uint8))
    if build:
        given = {
            "scenes": root / "scenes.json",
            "videos": f"[{','.join(str(root / m) for m in LEVELS)}]",
            "out": root / "out",
        }
        given |= dict(override.split("=", 1) for override in overrides)
        run_study(*(f"{name}={value}" for name, value in given.items()))
    return root / "out"
