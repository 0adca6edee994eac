"""Tables and a paragraph that any paper can \\input, and a document that shows them all."""

import re
import unicodedata
from collections.abc import Iterable

from morphstore.reporting import fitting
from morphstore.reporting.cells import Column, columns_of
from morphstore.reporting.parts import Table
from morphstore.tasks.read.text import visible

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
        '"': r"\texttt{\char34}",  # LaTeX's default text fonts have none
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": r"\textendash{}",
        "\N{DAGGER}": r"$\dagger$",
        "\N{DOUBLE DAGGER}": r"$\ddagger$",
    }
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_LONG_WORD = re.compile(r"(\S{20,})")
# By a character's name, the font encoding that has it, where LaTeX's default does not.
_ENCODINGS = {
    "T2A": "CYRILLIC",
    "LGR": "GREEK",
    "T1": r"OGONEK|LETTER (THORN|ETH|ENG|D WITH STROKE)$|ANGLE QUOTATION|LOW-9",
}
_FOREIGN = r"""% pdfLaTeX shows the code point of a character that the paper's fonts lack.
\def\foreign#1#2#3{\expandafter\let\expandafter\known\csname u8:\detokenize{#1}\endcsname
  \expandafter\edef\csname u8:\detokenize{#1}\endcsname{\ifx\known\relax
    \unexpanded{\allowbreak[U+#2]\allowbreak}\else
    {\ifcsname T@#3\endcsname\unexpanded{\fontencoding{#3}\selectfont}\fi
    \unexpanded\expandafter{\known}}\fi}}"""
_FLOAT = r"""\begin{%(kind)s}[%(places)s]
\centering\footnotesize\setlength{\tabcolsep}{%(gap)gem}
\providecommand{\resizebox}[3]{#3}%% with graphicx, it shrinks to fit a narrow page
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%(body)s}
%(caption)s
\end{%(kind)s}"""
_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,margin=25mm]{geometry}
\usepackage{booktabs,graphicx,iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
\else
  \usepackage{fontspec} % \setmainfont can name a font that has other scripts
\fi
\begin{document}
"""


def paragraph(text: str) -> str:
    return _file(["\\begin{sloppypar}", _prose(text), "\\end{sloppypar}"])


def table_source(table: Table) -> str:
    """A float with a caption and a label, and further ones for what does not fit its page.

    A longtable would fail in a paper of two columns.
    """
    label = f"\\label{{tab:{table.name.replace('_', '-')}}}"
    first, *others = fitting.floats(columns_of(table))
    lines = [_float(first, f"\\sloppy\\caption{{{_prose(table.caption)}}}{label}")]
    for blocks in others:  # LaTeX can keep only a few dozen floats waiting
        lines += [_float(blocks, r"\par\medskip\tablename~\thetable, continued."), "\\clearpage"]
    return _file(lines)


def document(names: Iterable[str]) -> str:
    """From each file's path, without .tex."""
    lines = [f"\\input{{{name}}}\\clearpage" for name in names]
    return _PREAMBLE + "\n".join([*lines, "\\end{document}\n"])


def _float(blocks: list[fitting.Block], caption: str) -> str:
    narrow = max(block.width for block in blocks) <= fitting.COLUMN
    body = "\\\\\\addlinespace[1em]\n".join(map(_tabular, blocks))
    return _FLOAT % {
        "kind": "table" if narrow else "table*",
        "places": "htbp" if narrow else "tp",
        "gap": fitting.GAP / 2,
        "body": f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
        if blocks[1:]
        else body,
        "caption": caption,
    }


def _tabular(block: fitting.Block) -> str:
    sized = list(zip(block.columns, block.widths, strict=True))
    alignment = "".join("r" if column.numeric else "l" for column in block.columns)
    head = _row(_wrapped(column.heading, most, "b", column.numeric) for column, most in sized)
    lines = [f"\\begin{{tabular}}{{{alignment}}}", "\\toprule", head]
    for title, rows in block.groups():
        lines.append("\\midrule")
        if title:
            text = _wrapped(title, block.title_width, "t")
            lines.append(f"\\multicolumn{{{len(sized)}}}{{l}}{{\\itshape {text}}} \\\\")
        lines += (_row(_cell(column, row, most) for column, most in sized) for row in rows)
    return "\n".join([*lines, "\\bottomrule", "\\end{tabular}"])


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(cells)
    guard = "{}" if line.startswith("(") else ""  # a rule would take (...) for its trimming
    return f"{guard}{line} \\\\"


def _cell(column: Column, row: int, most: float) -> str:
    source = _wrapped(column.cells[row], most, "t")
    if row in column.bold:
        source = f"\\textbf{{{source}}}"
    if row in column.signs:  # it hangs in the gap, so that the digits stay in line
        source += f"\\rlap{{\\textsuperscript{{{_escape(column.signs[row])}}}}}"
    return source


def _wrapped(text: str, most: float, anchor: str, right: bool = False) -> str:
    if fitting.width(text) <= most:
        return _escape(text)
    ragged = "raggedleft" if right else "raggedright"
    return f"\\parbox[{anchor}]{{{most:.1f}em}}{{\\{ragged}\\strut {_breakable(text)}\\strut}}"


def _prose(text: str) -> str:
    """A narrow column can break its digests and long names."""
    parts = _LONG_WORD.split(text)
    return "".join((_breakable if n % 2 else _escape)(part) for n, part in enumerate(parts))


def _breakable(text: str) -> str:
    source = "\\allowbreak{}".join(map(_escape, fitting.pieces(text)))
    return source.replace(" \\allowbreak{}", " ")


def _escape(text: str) -> str:
    composed = unicodedata.normalize("NFC", visible(text))
    return _LIGATURE.sub(r"\1{}", composed.translate(_SPECIAL))


def _file(lines: list[str]) -> str:
    """It says what to do with its own characters, so the paper's preamble need not."""
    if foreign := sorted(c for c in set("".join(lines)) if not c.isascii()):
        each = (f"\\foreign{{{c}}}{{{ord(c):04X}}}{{{_encoding(c)}}}%" for c in foreign)
        lines = ["\\begingroup", _FOREIGN, *each, *lines, "\\endgroup"]
    return "\n".join(lines) + "\n"


def _encoding(character: str) -> str:
    name = unicodedata.name(character, "")
    return next((own for own, pattern in _ENCODINGS.items() if re.search(pattern, name)), "")
