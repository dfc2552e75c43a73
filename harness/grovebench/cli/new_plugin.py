"""`grovebench new-plugin`."""

from pathlib import Path
from typing import Annotated

import typer


def new_plugin(
    name: Annotated[str, typer.Argument(help="The model's name, and that of the new folder.")],
) -> None:
    """Write a package with a working model and its tests, to start from."""
    from grovebench.registry import Registry
    from grovebench.scaffold import write_package

    model_file = write_package(name, Path(name), Registry().models.items)
    print(
        f"Wrote {name}/. The model is in {model_file}. Next:\n\n"
        f'    pip install -e "./{name}[test]"\n'
        f"    pytest {name}\n"
        f"    grovebench run -m {name} -m random-forest"
    )
