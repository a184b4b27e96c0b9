"""An edit to a user's class must never leave an earlier result standing for it."""

import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest
from small import QUICK
from test_generate import edit, make_model
from test_stages import write_scenes

from components.errors import InputError
from components.perception import Perception
from omnishuttle.catalogue import Catalogue
from omnishuttle.curation.settings import read_settings
from omnishuttle.curation.work import build_pipeline
from omnishuttle.evaluation.provenance import describe
from omnishuttle.generation import generate_scenes
from omnishuttle.own_code import own_code
from omnishuttle.stages.caching import cache_of, with_cache
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.job import Job
from omnishuttle.stages.ranks import Ranks
from omnishuttle.stages.recipe import plan
from omnishuttle.stages.stage import Store
from omnishuttle.stages.worker import run_stage

EXTENSION = Path(__file__).parent.parent / "examples" / "extension"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Makes or edits a module of the user's."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        invalidate_caches()

    yield write
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


def test_a_class_is_known_by_all_the_code_that_it_imports_and_by_nothing_else(write):
    write("lab/__init__.py", "from .rope import Mine")
    write(
        "lab/rope.py",
        "import torch\nfrom lab_numbers import GAP\nclass Mine:\n    def f(self):\n        from .late import A",
    )
    write("lab/late.py", "raise SystemExit"), write("lab/unused.py", "A = 1"), write("lab_numbers.py", "GAP = 2")
    config = {"rope": {"_target_": "lab.Mine"}, "mot": {"_target_": "components.mot.Shared"}}
    seen = [own_code(config)]
    assert [*seen[0]] == ["lab.Mine"]
    write("lab_numbers.py", "'About it.'\nGAP = (2)  # why\n"), write("lab/unused.py", "A = 2")
    assert own_code(config) == seen[0]
    for name, text in {"lab_numbers.py": "GAP = 3", "lab/late.py": "A = 2", "lab/rope.py": "class Mine: ..."}.items():
        write(name, text)
        assert own_code(config) not in seen, name
        seen.append(own_code(config))
    write("lab/rope.py", "class Mine(")
    with pytest.raises(InputError, match=r"rope\.py: cannot be read as Python"):
        own_code(config)


def test_an_edited_option_trains_again_from_the_same_pretraining_and_stops_a_waiting_job(write, tmp_path):
    source, catalogue = (EXTENSION / "stacked_rope.py").read_text(), Catalogue((str(tmp_path / "conf"),))
    write("my_rope.py", source), write("conf/rope/mine.yaml", "{_target_: my_rope.StackedRoPE, gap: 2}")

    def stages():
        recipe = plan([*QUICK, "rope=mine", "lirm=none"], Ingredients(catalogue))
        return {stage.name: stage for stage in recipe.stages}

    before = stages()
    write("my_rope.py", source.replace("-self.gap", "self.gap"))
    assert [name for name, stage in stages().items() if stage.key == before[name].key] == ["pretrain"]
    with pytest.raises(InputError, match=r"my_rope\.StackedRoPE: its code has changed"):
        run_stage(Job(before["image"], Store(tmp_path / "store"), catalogue, {}, {}, {}), Ranks("cpu", 1))


def test_an_edited_metric_scores_again_and_trains_nothing(write):
    source = (
        "from omnishuttle.extend import CaseMetric\nclass Flat(CaseMetric):\n    def score(self, video, clip): return "
    )

    def names(value):
        write("my_metric.py", f"{source}{value}")
        recipe = plan([*QUICK, "lirm=none", "+data.metrics.flat._target_=my_metric.Flat"], Ingredients(Catalogue()))
        return [stage.key for stage in recipe.stages], describe({"_target_": "my_metric.Flat"})

    (old_keys, old_record), (new_keys, new_record) = names(0), names(1)
    assert old_keys[:-1] == new_keys[:-1] and old_keys[-1] != new_keys[-1]
    assert old_record != new_record


def test_an_edited_reader_of_scenes_fills_a_cache_of_its_own(write, tmp_path):
    source = "from datamodules.scene_files import SceneFiles\nclass Mine(SceneFiles):\n    number = "
    data = ["data=scenes", f"data.path={write_scenes(tmp_path / 'data')}", "data.videos.scenes._target_=my_data.Mine"]
    caches = []
    for number in (0, 1):
        write("my_data.py", f"{source}{number}")
        recipe = plan([*QUICK, *data, "lirm=none", f"store={tmp_path}/store"], Ingredients(Catalogue()))
        store, run = Store.of(recipe.config), recipe.config["run"]
        filling, _ = with_cache(Job(recipe.generator[0], store, Catalogue(), run, {}, recipe.validation))
        caches.append(cache_of(filling, filling.stage))
    assert caches[0].receipt != caches[1].receipt and caches[0].codec != caches[1].codec


def test_an_edited_step_curates_again(write, tmp_path):
    overrides = ["source=.", f"out={tmp_path}/out", "perception=light", "+steps.mine._target_=my_step.Mine"]
    settings, keys = read_settings(Catalogue().compose("curate", overrides)[0]), set()
    for body in ("pass", "draft.prompt = ''"):
        write(
            "my_step.py",
            f"from omnishuttle.extend import Step\nclass Mine(Step):\n    def __call__(self, draft): {body}",
        )
        keys.add(build_pipeline(settings, Perception({})).key)
    assert len(keys) == 2


def test_a_video_from_before_an_edit_is_not_taken_as_finished(write, tmp_path):
    source, catalogue = (EXTENSION / "stacked_rope.py").read_text(), Catalogue((str(tmp_path / "conf"),))
    write("my_rope.py", source), write("conf/rope/mine.yaml", "{_target_: my_rope.StackedRoPE, gap: 2}")
    write("scene.yaml", "prompt: a")
    edit(make_model(tmp_path / "model") / "config.json", rope={"name": "mine", "gap": 2})
    config = {"model": tmp_path / "model", "scenes": tmp_path / "scene.yaml", "out": tmp_path / "out", "devices": "cpu"}
    generate_scenes(config, catalogue), generate_scenes(config, catalogue)
    write("my_rope.py", source.replace("-self.gap", "self.gap"))
    with pytest.raises(InputError, match="came from another model"):
        generate_scenes(config, catalogue)
