"""The report, against hand-worked figures and independent parsers."""

import base64
import csv
import io
import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from scipy import stats

from components.errors import InputError
from omnishuttle.report import Column, Row, Run, Table, escaping, write_report
from omnishuttle.report.gallery import gallery
from omnishuttle.report.statistics import difference
from omnishuttle.report.summary import summarise
from omnishuttle.report.terminal import print_summary

ROWS = [Row("base"), Row("ours", compare="base")]


def runs(row, *scores):
    """One run per seed, from 0. None is a failed run."""
    return [
        Run(row, seed, error="out of memory") if score is None else Run(row, seed, {"identity": score})
        for seed, score in enumerate(scores)
    ]


def run_of_cases(row, **cases):
    return Run(row, 0, {"identity": float(np.mean(list(cases.values())))}, {"identity": cases})


def table(done, rows=ROWS, columns=None):
    return Table("modules", "Modules", "built-in world", "Paper, Table 2", columns or [Column("identity")], rows, done)


def cells(*args, **kwargs):
    (section,) = summarise(table(*args, **kwargs)).sections
    return [(line.cells[0].text, line.cells[0].remark) for line in section.lines]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def named(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


def report(tables, out):
    """Write a report, and return what a reader of each format sees."""
    console = Console(file=io.StringIO(), width=200)
    write_report(tables, out, console)
    markdown = MarkdownIt().enable(["table", "strikethrough"]).render((out / "results.md").read_text("utf-8"))
    return {
        "terminal": console.file.getvalue(),
        "markdown": "".join(Page(markdown).texts),
        "html": "".join(Page((out / "report.html").read_text("utf-8")).texts),
    }


def test_intervals_over_seeds():
    # t(2) = 4.303. The standard deviations are 0.1, 0.11 and, for the differences, 0.01.
    assert cells(runs("base", 0.3, 0.4, 0.5) + runs("ours", 0.49, 0.6, 0.71)) == [
        ("0.400 ± 0.248", ""),
        ("0.600 ± 0.273", ""),
        ("+0.200 ± 0.025", "better"),
    ]


def test_difference_matches_scipy_whatever_the_order_of_runs():
    ours, base = np.random.default_rng(0).normal(size=(2, 7))
    change = difference(runs("ours", *ours)[::-1], runs("base", *base), "identity")
    low, high = stats.ttest_rel(ours, base).confidence_interval()
    assert (change.mean - change.margin, change.mean + change.margin) == pytest.approx((low, high))


@pytest.mark.parametrize(
    ("ours", "higher_is_better", "verdict"),
    [
        ((0.49, 0.5, 0.51), True, "better"),
        ((0.49, 0.5, 0.51), False, "worse"),
        ((0.09, 0.1, 0.11), True, "worse"),
        ((0.09, 0.1, 0.11), False, "better"),
        ((0.4, 0.5, 0.6), True, "unresolved"),
        ((0.1 + 0.2,) * 3, True, "unresolved"),
    ],
)
def test_verdict(ours, higher_is_better, verdict):
    done = runs("base", 0.3, 0.3, 0.3) + runs("ours", *ours)
    assert cells(done, columns=[Column("identity", higher_is_better)])[2][1] == verdict


def test_a_resolved_difference_is_not_rounded_to_zero():
    assert cells(runs("base", 0.3, 0.4) + runs("ours", 0.30002, 0.40002))[2] == ("+0.00002 ± 0.00000", "better")


def test_one_seed_pairs_cases_by_id_and_gives_no_verdict():
    done = [run_of_cases("base", a=0.3, b=0.4, c=0.5), run_of_cases("ours", c=0.71, a=0.49, b=0.6)]
    assert cells(done) == [("0.400 ± 0.248", ""), ("0.600 ± 0.273", ""), ("+0.200 ± 0.025", "")]
    summary = summarise(table(done))
    assert summary.sections[0].title == "All cases (1 seed, 3 cases)"
    assert "over test cases only" in summary.notes[0]


def test_only_shared_cases_are_paired():
    done = [run_of_cases("base", a=0.3, b=0.4, c=0.5), run_of_cases("ours", a=0.4, b=0.52)]
    assert cells(done)[2] == ("+0.110 ± 0.127", "1 seed, 2 cases")  # t(1) = 12.706


def test_one_seed_without_cases_has_no_interval():
    assert cells(runs("base", 0.3) + runs("ours", 0.5))[1:] == [("0.500", "no interval"), ("+0.200", "no interval")]


def test_after_failures_each_cell_says_what_it_rests_on():
    assert cells(runs("base", 0.3, 0.4, 0.5) + runs("ours", 0.5, None, 0.72)) == [
        ("0.400 ± 0.248", "3 seeds"),
        ("0.610 ± 1.398", "2 seeds"),
        ("+0.210 ± 0.127", "better, 2 seeds"),
    ]
    assert cells(runs("base", 0.3, 0.4, None) + runs("ours", None, 0.5, 0.6))[2] == ("+0.100", "1 seed, no interval")
    assert cells(runs("base", 0.3, None) + runs("ours", None, 0.5))[2] == ("no shared seed", "")
    assert cells(runs("base", None)) == [("failed", ""), ("not run", "")]


@pytest.mark.parametrize(
    ("scores", "word"), [({}, "missing"), ({"identity": math.nan}, "NaN"), ({"identity": math.inf}, "infinite")]
)
def test_a_bad_score_is_not_averaged_away(scores, word):
    done = [*runs("base", 0.3, 0.4, 0.5), *runs("ours", 0.5, 0.6), Run("ours", 2, scores)]
    assert cells(done)[1:] == [(word, "in 1 of 3 seeds")] * 2


def test_a_nan_case_behind_a_finite_score_is_shown():
    run = Run("base", 0, {"identity": 0.4}, {"identity": {"a": 0.3, "b": math.nan, "c": 0.5}})
    assert cells([run], ROWS[:1]) == [("0.400", "no interval, 1 case value NaN or infinite")]


def test_a_section_per_subset():
    scores = {"identity/single": 0.9, "identity/multi": 0.6, "error/single": 2.0, "error/multi": 3.0, "seconds": 0.3}
    columns = [Column(metric, metric.startswith("identity")) for metric in scores]
    sections = summarise(table([Run("base", 0, scores)], ROWS[:1], columns)).sections
    assert [(part.title, part.headings, [cell.text for cell in part.lines[0].cells]) for part in sections] == [
        ("Subset: single (1 seed)", ["identity ↑", "error ↓"], ["0.900", "2.000"]),
        ("Subset: multi (1 seed)", ["identity ↑", "error ↓"], ["0.600", "3.000"]),
        ("All cases (1 seed)", ["seconds ↓"], ["0.300"]),
    ]


@pytest.mark.parametrize(
    ("rows", "done", "message"),
    [
        ([Row("a"), Row("a")], [], "2 rows are named 'a'"),
        ([Row("a", compare="b")], [], "compared with 'b'"),
        ([Row("a")], runs("b", 0.1), "belongs to 'b'"),
        ([Row("a")], runs("a", 0.1) * 2, "2 runs at seed 0"),
    ],
)
def test_inconsistent_tables_are_refused(rows, done, message):
    with pytest.raises(InputError, match=message):
        summarise(table(done, rows))


def test_every_format_says_the_same(tmp_path):
    rows = [Row("base", quoted={"identity": 0.4}), Row("ours", [], "base", {"identity": 0.512}), Row("broken")]
    done = runs("base", 0.3, 0.4, 0.5) + runs("ours", 0.49, 0.6, 0.71) + runs("broken", None, None)
    seen = report([table(done, rows, [Column("identity", paper_metric="DINO-I")])], tmp_path)
    seen["latex"] = (tmp_path / "results.tex").read_text("utf-8").replace(r"$\pm$", "±")
    for text in seen.values():
        for words in [
            "Measured on: built-in world",
            "0.600 ± 0.273",
            "+0.200 ± 0.025",
            "better, 3 seeds",
            "quoted, another scale",
            "DINO-I: 0.400",
            "Paper, Table 2",
            "Failed: broken (seeds 0, 1): out of memory",
        ]:
            assert words in text
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "results.csv", "results.md", "results.tex"}


def test_csv_holds_every_score_unrounded(tmp_path):
    scores = {"identity": np.float64(0.123456789012), "unshown": math.nan}
    report([table([Run("base", 7, scores), Run("ours", 7, error="")])], tmp_path)
    assert (tmp_path / "results.csv").read_text("utf-8").splitlines() == [
        "table,row,seed,metric,value",
        "modules,base,7,identity,0.123456789012",
        "modules,base,7,unshown,nan",
        "modules,ours,7,failed,1",
    ]


def test_users_text_stays_text(tmp_path):
    names = ["[/bold] :smile: <i>x</i>", r"$\bad$ a|b *c* _d_ `e`", "=SUM(1,2) &amp; [a](b)", "λ = 0.1 ~~中~~ {{ 1 }}"]
    rows = [Row(name, [name], names[0]) for name in names]
    done = [run for name in names for run in runs(name, 0.3)] + [Run(names[0], 1, error=f"\x1b[31m{names[1]}\nend")]
    seen = report([replace(table(done, rows), title=f"Title {names[0]} #", scale=names[2])], tmp_path)
    for text in seen.values():
        for words in [*names, f"Title {names[0]} #", f"Measured on: {names[2]}", f"(seed 1): {names[1]} end"]:
            assert words in " ".join(text.split())
    assert not Page((tmp_path / "report.html").read_text("utf-8")).named("i")
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert [line["row"] for line in csv.DictReader(file)][:4] == [*names[:2], f"'{names[2]}", names[3]]

    latex = re.sub(r"\\[\\{}&$%]", "", (tmp_path / "results.tex").read_text("utf-8"))
    assert latex.count("{") == latex.count("}")
    assert r"\bad" not in latex
    body = latex.partition(r"\midrule")[2].partition(r"\bottomrule")[0]
    assert {line.count("&") for line in body.splitlines() if line.strip() not in ("", r"\addlinespace")} == {1}


@pytest.mark.parametrize("name", ["0 + Domain-MoT", "w/o Group & Role", "0.10", "λ = 0.1", "-0.5", "time_per_step"])
def test_ordinary_names_are_left_alone(name):
    assert escaping.spreadsheet(name) == escaping.markdown(name) == name


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "\t=1"])
def test_formulas_are_disarmed(name):
    assert escaping.spreadsheet(name) == f"'{name}"


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("w/o Group & Role", r"w/o Group \& Role"),
        ("λ = 0.1", r"$\lambda$ = 0.1"),
        (r"\input{a_b} 5%", r"\textbackslash{}input\{a\_b\} 5\%"),
        ("[x] --y\n\nz", "{[}x{]} -{}-y z"),
        ("-0.1 ± 0.2", r"$-$0.1 $\pm$ 0.2"),
    ],
)
def test_latex_escaping(text, latex):
    assert escaping.latex(text) == latex


@pytest.mark.parametrize("width", [80, 120])
def test_ten_metrics_fit_a_terminal_with_no_figure_broken(width):
    columns = [Column(f"metric_number_{index}") for index in range(10)]
    rows = [Row("w/o Hierarchical BBox injection"), Row("ours", compare="w/o Hierarchical BBox injection")]
    done = [
        Run(row.name, seed, {column.metric: 0.3 + 0.1 * seed + 0.2 * index for column in columns})
        for index, row in enumerate(rows)
        for seed in range(3)
    ]
    console = Console(file=io.StringIO(), width=width)
    print_summary(summarise(table(done, rows, columns)), console)
    text = console.file.getvalue()
    assert max(map(len, text.splitlines())) <= width
    assert [text.count(figure) for figure in ("0.400 ± 0.248", "0.600 ± 0.248", "+0.200 ± 0.000")] == [10] * 3
    assert all(f"{column.metric} ↑" in text for column in columns)


def test_the_page_is_self_contained_and_shows_videos_of_one_seed(tmp_path):
    done = []
    for run in runs("base", 0.3, 0.4) + runs("ours", None, 0.5):
        video = tmp_path / f"{run.row}-{run.seed}.mp4"
        video.write_text(video.stem)
        done.append(run if run.error else replace(run, videos={"park": video}))
    report([table(done)], tmp_path / "out")
    page = Page((tmp_path / "out" / "report.html").read_text("utf-8"))
    videos = page.named("video")
    assert [base64.b64decode(video["src"].partition(",")[2]) for video in videos] == [b"base-1", b"ours-1"]
    assert all({"autoplay", "loop", "muted"} <= set(video) for video in videos)
    links = [value for _, attrs in page.tags for name, value in attrs.items() if name.endswith(("src", "href"))]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert len(page.named("svg")) == 1
    assert {"name": "omnishuttle-report-version", "content": "1"} in page.named("meta")


def test_a_lost_video_is_named_in_its_place(tmp_path):
    done = [Run("base", 0, videos={"park": tmp_path / "gone.mp4"}), *runs("ours", None)]
    lost, failed = gallery(table(done))["park"]
    assert lost.remark.startswith("cannot read gone.mp4")
    assert (lost.uri, failed.uri, failed.remark) == (None, None, "failed")
