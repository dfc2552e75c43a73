"""What release 669506b offered to programs and plugins is still offered."""

import inspect
import json
import pkgutil
import re

import pytest

from grovebench.contracts import hooks
from grovebench.registry import Registry
from support import RELEASE

SURFACE = json.loads((RELEASE / "surface.json").read_text())


def parameters(function):
    """Each with its default, and with a star if it is keyword-only."""
    return [
        ("*" if p.kind == p.KEYWORD_ONLY else "") + str(p.replace(annotation=p.empty))
        for p in inspect.signature(function).parameters.values()
    ]


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_a_public_name_takes_the_same_arguments(name):
    released, now = SURFACE["signatures"][name], parameters(pkgutil.resolve_name(name))
    positional = [each for each in released if not each.startswith("*")]
    assert now[: len(positional)] == positional
    if name == "grovebench.run":  # it passes these on to the sources that declare them
        now += [f"*{option}=None" for option in Registry().source_options]
    assert set(released) <= set(now)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_a_command_takes_the_same_flags(cli, command):
    said = cli(command, "--help")
    assert said.code == 0
    assert set(SURFACE["flags"][command]) <= set(re.findall(r"--?[\w-]+", said.out))


def test_every_hook_is_still_there():
    assert set(SURFACE["hooks"]) <= set(vars(hooks))
