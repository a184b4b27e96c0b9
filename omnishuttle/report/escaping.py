"""Keeps users' text as text in each format."""

import re
import unicodedata

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    "pm": "PLUS-MINUS SIGN",
    "times": "MULTIPLICATION SIGN",
    "uparrow": "UPWARDS ARROW",
    "downarrow": "DOWNWARDS ARROW",
    "rightarrow": "RIGHTWARDS ARROW",
    "leq": "LESS-THAN OR EQUAL TO",
    "geq": "GREATER-THAN OR EQUAL TO",
    "neq": "NOT EQUAL TO",
    "approx": "ALMOST EQUAL TO",
    "in": "ELEMENT OF",
    "infty": "INFINITY",
} | {
    name: f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"
    for name in _GREEK.split()
}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a table's line, these would be read as arguments of the line break before them.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{MINUS SIGN}": "$-$",
    }
    # pdfLaTeX stops at most of these in running text.
    | {unicodedata.lookup(name): f"$\\{command}$" for command, name in _SYMBOLS.items()}
)


def printable(text: str) -> str:
    """Errors often carry terminal colour codes, and file names that are not valid UTF-8."""
    return _UNPRINTABLE.sub(" ", _COLOUR_CODE.sub("", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def markdown(text: str) -> str:
    """For inline use: the template never starts a line with it."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def latex(text: str) -> str:
    text = re.sub(r"^-(?=\d)", "\N{MINUS SIGN}", one_line(text))
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))


def spreadsheet(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Signed numbers are safe as they are."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text
