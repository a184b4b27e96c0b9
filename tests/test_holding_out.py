"""Which sources are kept out of training."""

from datamodules.curation.holding_out import Split
from datamodules.curation.pipeline import Verdict


def case(id, source, footage, span=(0, 5)):
    return Verdict({"id": id, "source": source, "span": span, "subjects": [{"references": ["a.png"]}]}, footage, {})


def sides(clips):
    (split := Split(0.1, 0)).choose(clips, "single", 150)
    found = {"training": [], "single": [], "withheld": []}
    for clip in clips:
        found[split.side(clip)].append(clip.scene["source"])
    return found


def test_no_source_changes_sides_with_more_data_or_in_another_run():
    originals = [case(str(n), f"video {n}", f"hash {n}") for n in range(4000)]
    edits = [case(f"{n} {edit}", f"video {n}", f"hash {n} {edit}") for n in range(1000) for edit in range(3)]
    runs = few, many, edited = sides(originals[:1000]), sides(originals), sides(edits)
    assert 70 < len(few["single"]) < 130 and len(many["single"]) == len(edited["single"]) == 150
    assert 3500 < len(many["training"]) < 3700
    assert not {name for run in runs for name in run["single"]} & {name for run in runs for name in run["training"]}


def test_a_copy_of_a_benchmarks_file_does_not_train_and_stills_all_do():
    found = sides([case(str(n), f"copy {n}", "one hash") for n in range(100)])
    assert found["single"] and not found["training"]
    assert len(sides([case(str(n), f"photo {n}", f"hash {n}", (0, 1)) for n in range(100)])["training"]) == 100
