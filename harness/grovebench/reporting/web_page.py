"""Blocks as one web page that needs no other file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from grovebench.reporting.blocks import Block, Bullets, Code, Grid, Heading, Picture, printable

# Matplotlib numbers each figure's groups from 1, and a page may not repeat an id.
_GROUP_ID = re.compile(r'(?<=<g) id="[^"]*"')


def render_html(blocks: Sequence[Block]) -> str:
    """The first block is the title."""
    style, script = (
        files("grovebench.reporting").joinpath(name).read_text(encoding="utf-8")
        for name in ("report.css", "report.js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{script_hash}'"
    )
    title, *headings = [block for block in blocks if isinstance(block, Heading)]
    links = [f'<a href="#{_anchor(h)}">{_text(h.text)}</a>' for h in headings if h.level == 2]
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{_text(title.text)}</title>",
        '<link rel="icon" href="data:,">',
        f"<style>{style}</style>",
        "<main>",
        _render(title),
        f'<nav aria-label="Contents">{" ".join(links)}</nav>',
        *filter(None, map(_render, blocks[1:])),
        "</main>",
        f"<script>{script}</script>",
        "</html>",
    ]
    return "\n".join(lines) + "\n"


def _render(block: Block) -> str:
    match block:
        case Heading():
            anchor = f' id="{_anchor(block)}"' if block.level == 2 else ""
            return f"<h{block.level}{anchor}>{_text(block.text)}</h{block.level}>"
        case Bullets():
            items = "".join(f"<li>{_text(item)}</li>" for item in block.items)
            return items and f"<ul>{items}</ul>"
        case Code():
            return "<pre>" + "\n".join(map(_text, block.lines)) + "</pre>"
        case Grid():
            return _table(block)
        case Picture():
            svg = _GROUP_ID.sub("", block.svg[block.svg.index("<svg") :])
            return (
                f'<figure><div class="scroll" role="img" aria-label="{_text(block.title)}">{svg}'
                f"</div><figcaption>{_text(block.caption)}</figcaption></figure>"
            )
    return f"<p>{_text(block.text)}</p>"


def _table(grid: Grid) -> str:
    def cell(tag: str, column: int, content: str) -> str:
        kind = ' class="number"' if column in grid.numeric else ""
        return f"<{tag}{kind}>{content}</{tag}>"

    def body_cell(row: int, column: int, text: str) -> str:
        is_strong = (row, column) in grid.strong
        return cell("td", column, f"<b>{_text(text)}</b>" if is_strong else _text(text))

    head = "".join(
        cell("th", at, f"<button>{_text(t)}</button>") for at, t in enumerate(grid.header)
    )
    body = "\n".join(
        f"<tr>{''.join(body_cell(row, column, text) for column, text in enumerate(texts))}</tr>"
        for row, texts in enumerate(grid.rows)
    )
    search = grid.filter_by and (
        f'<label>Filter {grid.filter_by} <input type="search"></label> <output></output>'
    )
    return (
        f'<div class="grid">{search}<div class="scroll"><table>\n'
        f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody></table></div></div>"
    )


def _anchor(heading: Heading) -> str:
    return re.sub(r"[^a-z0-9]+", "-", heading.text.lower()).strip("-")


def _text(text: str) -> str:
    return escape(printable(text))
