"""The two pages that lead to every published board: `README.md` and `index.html` in `results/`."""

from collections.abc import Iterator
from html import escape

from grovebench.ranking.accuracy import places
from grovebench.ranking.leaderboard import Board, Leaderboard
from grovebench.ranking.listing import in_words
from grovebench.reporting.blocks import Heading, Paragraph
from grovebench.reporting.document import title_of
from grovebench.reporting.markdown import render_markdown
from grovebench.reporting.verdict import verdict
from grovebench.reporting.web_page import page_opening
from grovebench.reporting.wording import metric_words, ordinal
from grovebench.store.folder import LEADERBOARD, REPORT, RESULTS, figure_path
from grovebench.store.record import RunRecord
from grovebench.store.recorded_commands import untuned_label

Published = dict[str, tuple[RunRecord, Leaderboard]]
# These boards have a second set of pages, ranked by `auto`, in this folder of `results/`.
BY_AUTO = {"cc18": "cc18/auto"}

_TITLE = "Published leaderboards"
_INTRODUCTION = (
    "Each page says what its tasks cover, where their data came from and how to run it again. "
    "To rank your own model among these, run"
)
_COMMAND = "grovebench compare MODEL --on BOARD"
_TREE_MODELS = {"gcforest", "neural-forest", "neural-forest-features", "soft-tree", "soft-tree-em"}
_MOST_NAMED = 4


def markdown_index(published: Published) -> str:
    parts = [f"# {_TITLE}\n\n{_INTRODUCTION} [`{_COMMAND}`](../docs/compare.md).\n"]
    for name, (record, leaderboard) in published.items():
        parts.append(render_markdown([Heading(title_of(record, leaderboard))]))
        links = {"Leaderboard": f"{name}/{LEADERBOARD}", "web page": f"{name}/{REPORT}"}
        links |= _further_links(name, LEADERBOARD)
        parts.append(" · ".join(f"[{text}]({path})" for text, path in links.items()) + "\n")
        for board in leaderboard.boards:
            parts.append(render_markdown(map(Paragraph, _paragraphs(board))))
            parts.append("![{}]({})\n".format(*_figure(name, board)))
        parts += [render_markdown([Paragraph(remark)]) for remark in record.remarks]
    return "\n".join(parts)


def html_index(published: Published) -> str:
    style = "<style>img { width: 26rem; max-width: 100%; background: white; }</style>"
    lines = [
        *page_opening(_TITLE, style),
        '<nav aria-label="Contents">',
        *(f'<a href="#{name}">{name}</a>' for name in published),
        f"</nav>\n<p>{_INTRODUCTION} <code>{_COMMAND}</code>.</p>",
    ]
    for name, (record, leaderboard) in published.items():
        lines.append(f'<h2 id="{name}">{escape(title_of(record, leaderboard))}</h2>')
        links = {"The whole report": f"{name}/{REPORT}"} | _further_links(name, REPORT)
        anchors = (f'<a href="{path}">{text}</a>' for text, path in links.items())
        lines.append(f"<p>{' · '.join(anchors)}</p>")
        for board in leaderboard.boards:
            lines += [f"<p>{escape(text)}</p>" for text in _paragraphs(board)]
            lines.append('<img alt="{}" src="{}">'.format(*_figure(name, board)))
        lines += [f'<p class="legend">{escape(remark)}</p>' for remark in record.remarks]
    return "\n".join([*lines, "</main>\n</html>\n"])


def _further_links(name: str, page: str) -> dict[str, str]:
    by_auto = {"ranked by AUC and log-loss": f"{BY_AUTO[name]}/{page}"} if name in BY_AUTO else {}
    return by_auto | {"every job": f"{name}/{RESULTS}"}


def _paragraphs(board: Board) -> list[str]:
    return [" ".join(verdict(board)), " ".join(_places_of_tree_models(board))]


def _places_of_tree_models(board: Board) -> Iterator[str]:
    """The verdict speaks of the leader, so it would not say where this project's models lose."""
    rankings = [(board.metrics, places(board.by_task))]
    rankings += [(other.metrics, other.places) for other in board.other_rankings]
    for metrics, ranking in rankings:
        ranking = ranking.sort_values(kind="stable")
        best = next(label for label in ranking.index if untuned_label(label) in _TREE_MODELS)
        text = (
            f"By {metric_words(metrics)}, the best of our tree models is {best}, "
            f"in {ordinal(int(ranking[best]))} place"
        )
        if 0 < len(ahead := list(ranking.index[ranking < ranking[best]])) <= _MOST_NAMED:
            text += f", behind {in_words(ahead, 'and')}"
        yield f"{text}."


def _figure(name: str, board: Board) -> tuple[str, str]:
    """Returns the description and the path of the figure that shows the board's ranking."""
    kind = "elo" if board.shows_elo else "scores"
    return kind.title(), f"{name}/{figure_path(board.name, kind, 'svg')}"
