"""Importing users' own folders, tables and scene files."""

import json
import shutil
import tracemalloc
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from importing import put

from components.errors import InputError
from datamodules.importers import import_scenes, list_entries


def test_a_folder_gives_its_videos_with_their_captions(root, imported):
    for name in (
        "10.mp4",
        "2.MOV",
        "犬 と猫/走る 1.Mp4",
        "2.jpg",
        "cover.png",
        "._2.MOV",
        "__MACOSX/a.mp4",
        "still.PNG",
    ):
        put(root / name)
    put(root / "2.TXT", "\ufeffA dog runs.\r\nIt stops.\r\n\r\n")
    put(root / "犬 と猫/走る 1.txt", "犬が走る")
    put(root / "still.txt", "A kite.")
    put(root / "10.info.json", {"title": "ten"})
    (root / "犬 と猫/back").symlink_to(root)
    assert [(s.id, s.prompt, s.video) for s in imported(root)] == [
        ("2", "A dog runs. It stops.", root / "2.MOV"),
        ("10", "", root / "10.mp4"),
        ("still", "A kite.", root / "still.PNG"),
        ("犬 と猫_走る 1", "犬が走る", root / "犬 と猫/走る 1.Mp4"),
    ]
    assert [scene.prompt for scene in imported(root / "2.MOV")] == ["A dog runs. It stops."]


def test_an_output_folder_inside_the_source_is_not_imported(root):
    put(root / "a.mp4"), put(root / "curated/preview.mp4")
    assert [scene.id for scene in import_scenes(root, root / "curated")] == ["a"]


def test_a_caption_that_is_not_utf8_costs_only_its_own_clip(root, sorted_out):
    put(root / "a.mp4"), put(root / "a.txt", "café".encode("cp1252")), put(root / "b.mp4")
    scenes, (error,) = sorted_out(root)
    assert [scene.id for scene in scenes] == ["b"] and "a.txt: cannot be read as UTF-8" in error


def test_photos_are_each_others_references(root, sorted_out):
    a, b, c = (put(root / "red_backpack" / name) for name in ("00.jpg", "01.JPG", "02.png"))
    put(root / "lonely/00.jpg")
    scenes, (error,) = sorted_out(root, kind="photos")
    assert [(s.video, list(s.subjects[0].reference_sets.values())) for s in scenes] == [
        (a, [[b], [c]]),
        (b, [[c], [a]]),
        (c, [[a], [b]]),
    ]
    assert {(s.subjects[0].name, s.source) for s in scenes} == {("red backpack", "red_backpack")}
    assert "only photo" in error


CLEAN = 'video,prompt\nclips/a b.mp4,"A dog, running; fast"\n猫.MP4,猫が寝る\n'
TABLES = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "european.csv": "sep=;\nMy clips;;\n Video ;PROMPT;\n\n"
    'clips/a b.mp4;"A dog, running; fast";\n;;\n猫.MP4;猫が寝る;\n',
    "tabs.tsv": "prompt\tfps\tvideo\nA dog, running; fast\t24\tclips/a b.mp4\n猫が寝る\t30\t猫.MP4",
    "videox.json": "\ufeff"
    + json.dumps(
        [
            {"file_path": "clips/a b.mp4", "text": "A dog, running; fast", "type": "video"},
            {"file_path": "猫.MP4", "text": "猫が寝る"},
        ]
    ),
    "musubi.jsonl": '\ufeff{"video_path": "clips/a b.mp4", "caption": "A dog, running; fast"}\r\n\r\n'
    '{"image_path": "猫.MP4", "video_path": NaN, "caption": "猫が寝る"}',
    "diffsynth.jsonl": [
        {"video": "clips/a b.mp4", "prompt": "A dog, running; fast"},
        {"video": "猫.MP4", "prompt": "猫が寝る"},
    ],
    "scenes.YAML": "\ufeff- video: clips/a b.mp4\r\n  prompt: A dog, running; fast\r\n"
    "- video: 猫.MP4\r\n  prompt: 猫が寝る\r\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them_give_the_same_scenes(root, imported, name):
    expected = [(put(root / "clips/a b.mp4"), "A dog, running; fast"), (put(root / "猫.MP4"), "猫が寝る")]
    for source in (put(root / name, TABLES[name]), root):
        assert [(scene.video, scene.prompt) for scene in imported(source)] == expected


def test_a_table_finds_names_as_another_system_spells_them(root, imported):
    files = [put(root / name) for name in ("cafe\u0301.mp4", "th\u00e9.mp4", "a.MP4", "b.mp4", "b.MP4")]
    table = put(root / "t.csv", "video\ncaf\u00e9.mp4\nthe\u0301.mp4\na.mp4\nb.mp4\nb.MP4")
    assert [scene.video for scene in imported(table)] == files


def test_a_name_that_is_not_utf8_costs_only_its_own_clip(root, sorted_out):
    put(root / "a.mp4"), put(root / "caf\udce9.mp4")
    scenes, (error,) = sorted_out(root)
    assert [scene.id for scene in scenes] == ["a"] and "its name is not UTF-8" in error


def test_a_table_keeps_every_reference_and_takes_a_media_folder(root, tmp_path, imported):
    files = [put(tmp_path / "data" / name) for name in ("a.mp4", *(f"{n}.png" for n in range(6)))]
    row = {"file_path": "a.mp4", "text": "Six.", "object_file_path": [file.name for file in files[1:]]}
    table = put(root / "metadata.json", [row])
    with pytest.raises(InputError, match=r"metadata.json: record 1: .*a.mp4: no such file.*media="):
        imported(table)
    (scene,) = imported(table, media=tmp_path / "data")
    assert [subject.references for subject in scene.subjects] == [[file] for file in files[1:]]


def test_a_bad_row_is_named_and_costs_no_other(root, sorted_out):
    put(root / "a.mp4")
    table = put(root / "t.csv", 'video,prompt\na.mp4,"two\nlines"\na.mp4,A dog, running\n,no file\na.mp4,last\n')
    scenes, errors = sorted_out(table)
    assert [scene.prompt for scene in scenes] == ["two\nlines", "last"]
    assert "line 4: has more cells" in errors[0] and "line 5: video: is required" in errors[1]

    lines = [{"prompt": "fine", "video": "a.mp4", "id": "park"}, {"prompt": "x", "subjects": [{"domain": "cartoon"}]}]
    scenes, errors = sorted_out(put(root / "s.jsonl", "\n".join([*map(json.dumps, lines), '{"prompt": "cut'])))
    assert [scene.id for scene in scenes] == ["park"]
    assert "line 2: subjects[0].domain: unknown domain 'cartoon'" in errors[0] and "line 3" in errors[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no videos, images or annotation files"),
        ({"train/a.jpg": "", "train/b.jpg": ""}, "say kind=photos .* or else kind=images"),
        ({"a.jpg": "", "b.jpg": ""}, "say kind=photos .* or else kind=images"),
        ({"a.mp4": "", "metadata.csv": CLEAN.encode("utf-16")}, "metadata.csv: cannot be read as CSV in UTF-8"),
        ({"a.mp4": "", "t.csv": "clip,prompt\na.mp4,x"}, "no header that names the files' column.*kind=videos"),
        ({"a.mp4": "", "t.csv": "video,description\na.mp4,x"}, "no column of captions among video, description"),
        ({"a.mp4": "", "t.csv": "video,prompt,Prompt\na.mp4,x,y"}, "column 'prompt' is given twice"),
        ({"a.mp4": "", "t.csv": 'video,prompt\na.mp4,"open\nb.mp4,x\n'}, "line 2: not valid CSV"),
        ({"a.mp4": "", "train.json": '[{"file_path": "a.mp4", "te'}, "train.json: .*not valid JSON"),
        ({"t.json": '[{"file_path": "a.mp4", "text": NaN}]'}, "write null in place of NaN"),
        ({"a.csv": CLEAN, "b.csv": CLEAN}, "holds a.csv and b.csv; name the one"),
        ({"a.csv": CLEAN, "s.jsonl": [{"prompt": "x"}]}, "could be scenes or table"),
        ({"t.parquet": "PAR1 no"}, "cannot be read as Parquet"),
    ],
)
def test_an_unclear_source_is_refused_at_once(root, files, message):
    for name, content in files.items():
        put(root / name, content)
    with pytest.raises(InputError, match=message):
        list_entries(root)


def test_the_user_can_name_the_kind(root, imported):
    put(root / "a.jpg"), put(root / "b.jpg"), put(root / "c.mp4"), put(root / "notes.csv", "x")
    assert [scene.id for scene in imported(root, kind="videos")] == ["c"]
    assert [len(scene.subjects) for scene in imported(root, kind="images")] == [0, 0]
    assert [len(scene.subjects) for scene in imported(root, kind="photos")] == [1, 1]
    for kind, message in {"uno": "no annotations for kind=uno", "video": "use one of videos", "davis": "DAVIS"}.items():
        with pytest.raises(InputError, match=message):
            list_entries(root, kind=kind)


def test_a_scene_files_sources_keep_their_names_when_it_moves_with_its_footage(root, tmp_path, imported):
    scenes = [
        {"prompt": "", "video": "clips/a.mp4"},
        {"prompt": "", "video": "b.mp4", "reference_video": "clips/a.mp4"},
    ]
    put(root / "scenes.jsonl", [*scenes, {"prompt": "", "video": "b.mp4", "source": "mine"}])
    for folder in (root, shutil.copytree(root, tmp_path / "moved")):
        assert [scene.source for scene in imported(folder / "scenes.jsonl")] == ["clips/a.mp4", "clips/a.mp4", "mine"]


NAMES = st.one_of(
    st.sampled_from(
        ["..", "../../x", "/etc/x", "C:\\x", "a", "A", "a-1", "a-2", "é", "e\u0301", ".", "a.controls", "x" * 400]
    ),
    st.text(max_size=80),
)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(NAMES, min_size=1, max_size=8))
def test_any_names_give_distinct_ids_that_name_one_file(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("ids")
    table = put(folder / "t.jsonl", [{"video_path": f"{name}.mp4", "caption": ""} for name in names])
    ids = [entry.id for entry in list_entries(table)]
    assert len({id.casefold() for id in ids}) == len(names)
    for id in ids:
        (folder / f"{id}.controls.mp4").touch(exist_ok=False)
    assert len([*folder.iterdir()]) == len(names) + 1


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.csv"])
def test_memory_does_not_grow_with_the_rows(root, name):
    peaks = []
    for count in (500, 5000):
        rows = [{"file_path": f"{n}.mp4", "text": "word " * 60} for n in range(count)]
        lines = ["file_path,text", *(",".join(row.values()) for row in rows)]
        table = put(root / name, "\n".join(lines) if name == "t.csv" else rows)
        tracemalloc.start()
        (last,) = deque(list_entries(table), maxlen=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert last.id == str(count - 1)
    assert peaks[1] < peaks[0] + 100_000
