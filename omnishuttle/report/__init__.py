"""Tables of scores with intervals, for the terminal, CSV, Markdown, LaTeX and HTML."""

from omnishuttle.report.records import Column, Row, Run, Table
from omnishuttle.report.write import write_report

__all__ = ["Column", "Row", "Run", "Table", "write_report"]
