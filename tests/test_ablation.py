import csv
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from small import QUICK, console
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata
from test_stages import write_scenes

from components.errors import InputError
from omnishuttle import Pipeline
from omnishuttle.ablation import ablate, plan_cells
from omnishuttle.catalogue import Catalogue
from omnishuttle.stages.assembly import Assembly
from omnishuttle.stages.ingredients import Ingredients
from omnishuttle.stages.outcome import Outcome
from omnishuttle.stages.recipe import plan
from omnishuttle.tables import columns_for, lower_is_better, read_tables

EXTENSION = Path(__file__).parent.parent / "examples" / "extension"
ROWS = {
    "domainshuttle_modules": 5,
    "domainshuttle_rope": 2,
    "domainshuttle_edited_pairs": 2,
    "omni_components": 6,
    "omni_reward_model": 4,
    "omni_reward_timesteps": 2,
    "omni_reward_weight": 5,
    "layout": 2,
    "unified": 3,
}


def arguments(folder, table, *overrides, seeds=(100,), dry_run=False):
    config = {"table": table, "seeds": list(seeds), "out": str(folder / "out"), "dry_run": dry_run}
    return config, [*QUICK, f"store={folder}/store", *overrides]


def results(folder):
    with (folder / "out/results.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_nine_tables_have_the_papers_rows():
    assert {name: len(table.rows) for name, table in read_tables("all", Catalogue()).items()} == ROWS


def test_every_row_runs_and_learns_something_different_from_its_baseline(tmp_path):
    asked, output = arguments(tmp_path, "all"), console()
    assert ablate(*asked, Catalogue(), output), output.file.getvalue()
    tables, cells = plan_cells(*asked, Catalogue())
    lines = results(tmp_path)

    def learnt(table, row):
        """A weight that all rows have, from the row's last training stage."""
        entry = next(cell.entry for cell in cells if (cell.table, cell.row) == (table, row))
        last = [stage for stage in entry.recipe.stages if stage.steps][-1]
        weights = load_file(entry.store[last].result / "transformer.safetensors")
        return next(tensor for name, tensor in weights.items() if name.endswith("blocks.0.ffn.0.weight"))

    for name, table in tables.items():
        assert sum(row.compare is None for row in table.rows) == 1
        for row in table.rows:
            measured = {line["metric"] for line in lines if (line["table"], line["row"]) == (name, row.name)}
            assert {column.metric.partition("/")[0] for column in table.columns} <= measured
            assert row.compare is None or not torch.equal(learnt(name, row.name), learnt(name, row.compare)), row.name
    assert len(list(tmp_path.glob("store/pretrain-*"))) == 2  # one more for the row without edited pairs

    board = EventAccumulator(str(tmp_path / "out/tensorboard/omni_components/Stage_1/seed_100")).Reload()
    start = board.PluginTagToContent(metadata.PLUGIN_NAME)[metadata.SESSION_START_INFO_TAG]
    shown = {
        key: value.string_value for key, value in metadata.parse_session_start_info_plugin_data(start).hparams.items()
    }
    assert (shown["row"], shown["rope"], shown["lirm"]) == ("Stage 1", "condition_aware", "none")
    assert {"scores/identity", "video/loss_flow"} < set(board.Tags()["tensors"])


def test_each_metric_says_which_way_is_better():
    (table,) = read_tables("layout", Catalogue()).values()
    own = "+data.metrics.drift=${.epe}"
    recipe = plan([*QUICK, own, "test.probes=true"], Ingredients(Catalogue()))

    def lower(*measured):
        columns = columns_for(
            table, [Outcome(dict.fromkeys(measured, 1), {}, {})], lower_is_better([recipe], Catalogue())
        )
        return [column.metric for column in columns if not column.higher_is_better]

    assert lower("identity") == ["epe", "seconds_per_step"]
    assert lower("drift", "epe_without_tracks", "hue_similarity") == ["drift", "epe_without_tracks"]


def test_a_mistyped_metric_is_refused_before_anything_trains(tmp_path):
    with pytest.raises(InputError, match=r"metrics\.epe: .*camra"):
        ablate(*arguments(tmp_path, "layout", "+data.metrics.epe.camra=true"), Catalogue(), console())
    assert not list(tmp_path.iterdir())


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path):
    output = console()
    assert ablate(*arguments(tmp_path, "omni_reward_weight", seeds=(1, 2), dry_run=True), Catalogue(), output)
    plan_lines = output.file.getvalue().splitlines()
    assert sum("reward_model-" in line and "5 runs" in line for line in plan_lines) == 2
    assert not list(tmp_path.iterdir())


def test_a_component_and_a_table_from_outside_the_package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXTENSION)
    asked = arguments(tmp_path, "my_rope", "supervised=[video]")
    assert ablate(*asked, Catalogue((str(EXTENSION / "conf"),)), console())
    assert {line["row"] for line in results(tmp_path)} == {"DualRoPE", "Stacked"}
    (model,) = (path.parent for path in tmp_path.glob("store/*/result/config.json") if "stacked" in path.read_text())
    assert "StackedRoPE" not in (model / "config.json").read_text()
    assert Pipeline.from_pretrained(model, config_dir=EXTENSION / "conf").architecture.rope.gap == 2
    with pytest.raises(InputError, match="rope=stacked: no such option"):
        Pipeline.from_pretrained(model)


def test_a_failed_row_does_not_stop_the_others(tmp_path):
    (tmp_path / "conf/ablation").mkdir(parents=True)
    (tmp_path / "conf/ablation/mixed.yaml").write_text(
        "title: t\noverrides: [lirm=none, 'supervised=[video]']\ncolumns: [{metric: identity}]\n"
        "rows: [{name: Diverges, overrides: [stages.video.lr=1e30]}, {name: Fine, compare: Diverges}]"
    )
    assert not ablate(*arguments(tmp_path, "mixed"), Catalogue((str(tmp_path / "conf"),)), console())
    metrics = {(line["row"], line["metric"]) for line in results(tmp_path)}
    assert {("Diverges", "failed"), ("Fine", "identity")} < metrics
    assert "not finite" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("experiment", "stages", "billions"),
    [
        ("domainshuttle", [("image", 2000, 96, 1e-5), ("video", 12000, 64, 1e-5)] * 2, (17, 18)),
        (
            "dreamvideo_omni",
            [("video", 40000, 64, 5e-5), ("reward_model", 4000, 16, 1e-5), ("feedback", 3400, 16, 5e-6)],
            (1.4, 1.5),
        ),
        (
            "unified",
            [
                ("image", 2000, 96, 1e-5),
                ("video", 40000, 64, 5e-5),
                ("reward_model", 4000, 16, 1e-5),
                ("feedback", 3400, 16, 5e-6),
            ],
            (1.6, 1.7),
        ),
    ],
)
def test_paper_scale_recipes_have_the_papers_settings_and_build_on_the_meta_device(
    tmp_path, experiment, stages, billions
):
    scenes = write_scenes(tmp_path / "test")
    for name in ("uno", "nano_consistent", "echo_4o", "musar", "phantom", "opens2v", "ditto_originals", "ditto_edited"):
        (tmp_path / name).symlink_to(scenes.parent)
    data = f"data.root={tmp_path}" if experiment == "domainshuttle" else f"data.path={scenes}"
    overrides = ["scale=paper", f"experiment={experiment}", data, f"store={tmp_path}/store"]
    recipe = plan(overrides, Ingredients(Catalogue(), download=False))
    trained = [stage.settings for stage in recipe.stages if stage.steps]
    assert [(s["draws"], s["optimisation"]["steps"], s["batch"], s["optimisation"]["lr"]) for s in trained] == stages
    assert recipe.choices["strategy"] == "zero3"
    assert recipe.choices["layout"] == ("packed" if experiment == "unified" else "dense")
    with torch.device("meta"):
        size = sum(parameter.numel() for parameter in Assembly(trained[-1], Catalogue()).transformer().parameters())
    assert billions[0] < size / 1e9 < billions[1]
