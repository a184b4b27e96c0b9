"""Markdown, LaTeX and HTML from templates. Each escapes every value on its way out, so no template can forget to."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from omnishuttle.report import escaping
from omnishuttle.report.gallery import gallery
from omnishuttle.report.plots import plot
from omnishuttle.report.summary import Summary

FORMAT_VERSION = 1


def render_markdown(summaries: list[Summary]) -> str:
    return _environment(escaping.markdown).get_template("results.md.jinja").render(summaries=summaries)


def render_latex(summaries: list[Summary]) -> str:
    environment = _environment(escaping.latex, variable_start_string="<<", variable_end_string=">>")
    return environment.get_template("results.tex.jinja").render(summaries=summaries)


def render_html(summaries: list[Summary]) -> str:
    template = _environment(escaping.printable, autoescape=True).get_template("report.html.jinja")
    return template.render(
        summaries=summaries, version=FORMAT_VERSION, gallery=gallery, plot=lambda section: Markup(plot(section))
    )


def _environment(escape: Callable[[str], str], **options: Any) -> Environment:
    return Environment(
        loader=PackageLoader("omnishuttle.report"),
        finalize=lambda value: value if isinstance(value, Markup) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
