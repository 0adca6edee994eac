"""Tables for LaTeX, with booktabs, and a document that shows them all."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from morphstore.reporting.cells import columns_of
from morphstore.reporting.parts import Table
from morphstore.tasks.read.text import visible

_ROWS_ON_A_PAGE = 30
_SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After the end of a row, a bare one of these would be read as an argument of \\.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
        "\N{MINUS SIGN}": "$-$",
    }
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{booktabs,longtable,iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
  % pdfLaTeX lacks most scripts, and shows their code points. XeLaTeX can take a font that has them.
  \newcommand{\fallback}[2]{%
    \ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{{[U+#2]}}\fi}
\else
  \usepackage{fontspec}
  \newcommand{\fallback}[2]{}
\fi
"""


def escape(text: str) -> str:
    composed = unicodedata.normalize("NFC", visible(text))
    return _LIGATURE.sub(r"\1{}", composed.translate(_SPECIAL))


def table_source(table: Table) -> str:
    """A float with a caption and a label, or a longtable if it would not fit a page."""
    columns = columns_of(table.frame)
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    head = ["\\toprule", _row(column.heading for column in columns), "\\midrule"]
    body = [_row(cells) for cells in zip(*(column.cells for column in columns), strict=True)]
    caption = f"\\caption{{{escape(table.caption)}}}\\label{{tab:{table.name.replace('_', '-')}}}"
    if len(body) <= _ROWS_ON_A_PAGE:
        lines = [
            *(
                "\\begin{table}[htbp]",
                "\\centering\\footnotesize",
                f"\\begin{{tabular}}{{{alignment}}}",
            ),
            *(*head, *body, "\\bottomrule", "\\end{tabular}", caption, "\\end{table}"),
        ]
    else:
        lines = [
            *("{\\footnotesize", f"\\begin{{longtable}}{{{alignment}}}", f"{caption}\\\\"),
            *(*head, "\\endfirsthead", *head, "\\endhead", "\\bottomrule", "\\endfoot"),
            *(*body, "\\end{longtable}}"),
        ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(map(escape, cells))
    guard = "{}" if line.startswith("(") else ""  # a rule would take (...) for its trimming
    return f"{guard}{line} \\\\"


def document(parts: Mapping[str, str]) -> str:
    """From each file's path, without .tex, and its text."""
    foreign = sorted({c for text in parts.values() for c in text if not c.isascii()})
    lines = [f"\\fallback{{{character}}}{{{ord(character):04X}}}" for character in foreign]
    lines += ["\\begin{document}", *(f"\\input{{{name}}}\\clearpage" for name in parts)]
    return _PREAMBLE + "\n".join([*lines, "\\end{document}\n"])
