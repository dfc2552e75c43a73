"""Blocks as a LaTeX document, whose tables can be pasted into a paper."""

import re
from collections.abc import Iterable, Iterator

from grovebench.reporting.blocks import Block, Bullets, Code, Grid, Heading, Paragraph, printable

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\usepackage{iftex,array,booktabs}
\ifPDFTeX\usepackage[T1]{fontenc}\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}\fi
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\raggedright"""
_HEADINGS = {1: "section", 2: "subsection", 3: "subsubsection"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break or an item, LaTeX would take these for the start of an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")
_PAGE_CHARACTERS = 150
_COLUMN_GAP = 3
_WRAP_FROM = 40
_PAGE_LINES = 36
_LONG_WORD = re.compile(r"\S{30,}")
_WORD_PART = re.compile(r".{0,19}[.,:=/]|.{1,20}")


def render_latex(blocks: Iterable[Block]) -> str:
    body = "\n\n".join(filter(None, map(_render, blocks)))
    fallbacks = map(_fallback, sorted({letter for letter in body if not letter.isascii()}))
    return "\n".join([_PREAMBLE, *fallbacks, r"\begin{document}", body, r"\end{document}", ""])


def _fallback(letter: str) -> str:
    """pdfLaTeX stops at a character that it does not know, so it gets the code point to print."""
    code = f"{ord(letter):04X}"
    return (
        rf"\ifPDFTeX\ifcsname u8:\detokenize{{{letter}}}\endcsname\else"
        rf"\DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}}}\fi\fi"
    )


def _render(block: Block) -> str:
    match block:
        case Heading():
            return rf"\{_HEADINGS[block.level]}*{{{_escaped(block.text)}}}"
        case Paragraph():
            return _escaped(block.text)
        case Bullets() if block.items:
            items = [rf"\item {_escaped(item)}" for item in block.items]
            return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case Code():
            return "\n\n".join(rf"\texttt{{{_escaped(line)}}}" for line in block.lines)
        case Grid():
            groups = block.column_groups(_PAGE_CHARACTERS, _COLUMN_GAP, _width)
            tables = (_table(block, columns, rows) for columns in groups for rows in _pages(block))
            return "\n\n".join(tables)
    return ""


def _width(text: str) -> int:
    return min(len(text), _WRAP_FROM)


def _pages(grid: Grid) -> Iterator[range]:
    """Plain tables a page long, since a `longtable` needs two passes and a one-column paper."""
    start = n_lines = 0
    for at, texts in enumerate(grid.rows):
        height = 1 + max(map(len, texts)) // _WRAP_FROM
        if at > start and n_lines + height > _PAGE_LINES:
            yield range(start, at)
            start, n_lines = at, 0
        n_lines += height
    yield range(start, len(grid.rows))


def _table(grid: Grid, columns: list[int], rows: range) -> str:
    def alignment(column: int) -> str:
        side, ragged = ("r", "left") if column in grid.numeric else ("l", "right")
        wraps = any(len(texts[column]) > _WRAP_FROM for texts in [grid.header, *grid.rows])
        return rf">{{\ragged{ragged}\arraybackslash}}p{{0.26\linewidth}}" if wraps else side

    def line(row: int, texts: list[str]) -> str:
        cells = {at: _escaped(texts[at]) for at in columns}
        bold = {at: rf"\textbf{{{cells[at]}}}" for at in columns if (row, at) in grid.strong}
        return " & ".join((cells | bold).values()) + r" \\"

    return "\n".join(
        [
            rf"\begin{{tabular}}{{{''.join(map(alignment, columns))}}}",
            r"\toprule",
            line(-1, grid.header),
            r"\midrule",
            *(line(row, grid.rows[row]) for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _escaped(text: str) -> str:
    # No printable text has a null, so it can mark the places where a long word may break.
    marked = _LONG_WORD.sub(lambda word: "\0".join(_WORD_PART.findall(word[0])), printable(text))
    return _LIGATURE.sub(r"\1{}", marked.translate(_ESCAPES)).replace("\0", r"\allowbreak{}")
