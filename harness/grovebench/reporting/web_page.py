"""Renders blocks as one web page that needs no other file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from grovebench.reporting.blocks import Block, Bullets, Code, Heading, Image, Table, printable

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
            return f"<ul>{items}</ul>" if items else ""
        case Code():
            return "<pre>" + "\n".join(map(_text, block.lines)) + "</pre>"
        case Table():
            return _table(block)
        case Image():
            svg = _GROUP_ID.sub("", block.svg[block.svg.index("<svg") :])
            return (
                f'<figure><div class="scroll" role="img" aria-label="{_text(block.title)}">{svg}'
                f"</div><figcaption>{_text(block.caption)}</figcaption></figure>"
            )
    return f"<p>{_text(block.text)}</p>"


def _table(table: Table) -> str:
    def row(tag: str, contents: list[str]) -> str:
        cells = ""
        for column, content in enumerate(contents):
            attribute = ' class="number"' if column in table.numeric else ""
            cells += f"<{tag}{attribute}>{content}</{tag}>"
        return f"<tr>{cells}</tr>"

    head = row("th", [f"<button>{_text(name)}</button>" for name in table.header])
    body = "\n".join(row("td", cells) for cells in table.marked_up(_text, bold=("<b>", "</b>")))
    search = ""
    if table.filter_by:
        search = f'<label>Filter {table.filter_by} <input type="search"></label> <output></output>'
    return (
        f'<div class="grid">{search}<div class="scroll"><table>\n'
        f"<thead>{head}</thead>\n<tbody>\n{body}\n</tbody></table></div></div>"
    )


def _anchor(heading: Heading) -> str:
    return re.sub(r"[^a-z0-9]+", "-", heading.text.lower()).strip("-")


def _text(text: str) -> str:
    return escape(printable(text))
