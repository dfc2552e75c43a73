"""Makes the pages in `results/`, its indexes and the README's boards from each `results.csv`."""

import re
from pathlib import Path

import automl_board
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.registry import Registry
from grovebench.reporting.blocks import Block, Paragraph
from grovebench.reporting.files import write_pages, write_tables
from grovebench.reporting.headline import headline_legend, headline_table
from grovebench.reporting.markdown import render_markdown
from grovebench.reporting.verdict import verdict
from grovebench.run_results import open_folders
from grovebench.scoring import AUTO
from grovebench.store.folder import RESULTS, figure_path
from index_page import BY_AUTO, Published, html_index, markdown_index

ROOT = Path(__file__).parents[1]

_README_BOARD = re.compile(r"<!-- make publish: (\S+) -->.*?<!-- end -->", re.DOTALL)


def open_published(root: Path) -> Published:
    folders = sorted(file.parent for file in root.glob(f"results/*/{RESULTS}"))
    return {folder.name: open_folders([folder], Registry()) for folder in folders}


def readme_with_boards(readme: str, published: Published) -> str:
    return _README_BOARD.sub(lambda match: _board(match[1], published[match[1]][1]), readme)


def _board(name: str, leaderboard: Leaderboard) -> str:
    [board] = leaderboard.boards
    blocks: list[Block] = [
        Paragraph(" ".join(verdict(board))),
        headline_table(board),
        headline_legend(board),
    ]
    figure = f"![Elo against time](results/{name}/{figure_path(board.name, 'fronts', 'svg')})"
    return f"<!-- make publish: {name} -->\n{render_markdown(blocks)}\n{figure}\n<!-- end -->"


def main() -> None:
    automl_board.refresh(ROOT)
    published = open_published(ROOT)
    for name, (record, leaderboard) in published.items():
        folder = ROOT / "results" / name
        write_tables(folder, record, to_share=True)
        # Shared pages would have PDFs beside them, but the web page holds those too.
        write_pages(folder, record, leaderboard, to_share=False)
        if name in BY_AUTO:
            by_auto = open_folders([folder], Registry(), AUTO)
            write_pages(ROOT / "results" / BY_AUTO[name], *by_auto, to_share=False)
    (ROOT / "results" / "README.md").write_text(markdown_index(published), encoding="utf-8")
    (ROOT / "results" / "index.html").write_text(html_index(published), encoding="utf-8")
    readme = ROOT / "README.md"
    text = readme_with_boards(readme.read_text(encoding="utf-8"), published)
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
