from pathlib import Path

import pytest

PLUGIN = """
import grovebench
print("chatter")

@grovebench.hookimpl
def grovebench_models():
    return [grovebench.Model(name={name!r}, build=lambda context: None)]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module look like an installed distribution with an entry point."""

    def add(name, source):
        info = tmp_path / "site" / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[grovebench]\nentry = {name}\n")
        (info.parent / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)

    return add


def test_plugins_come_by_entry_point_and_by_file(cli, install):
    install("stranger", PLUGIN.format(name="installed-model"))
    Path("mine.py").write_text(PLUGIN.format(name="file-model"))
    said = cli("list", "models", "--plugin", "mine.py", "--plugin", "./mine.py")
    assert said.code == 0
    assert {"installed-model", "file-model", "cart"} <= set(said.out.split())
    assert "chatter" in said.err
    assert "chatter" not in said.out


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("bad_import", "import not_there"),
        ("bad_exit", "raise SystemExit(3)"),
        ("bad_hook", "import grovebench\n@grovebench.hookimpl\ndef grovebench_models(): 1 / 0"),
    ],
)
def test_a_broken_installed_plugin_is_a_warning_that_names_it(cli, install, name, source):
    install(name, source)
    said = cli("run", "sklearn/iris", "-m", "cart", "--dry-run")
    assert said.code == 0
    assert f"warning: the plugin {name}:entry failed" in said.err
    assert "10 jobs to run" in said.out


def test_two_plugins_with_one_name_are_both_named(cli):
    Path("mine.py").write_text(PLUGIN.format(name="cart"))
    said = cli("run", "--plugin", "mine.py")
    assert said.code == 2
    assert "two plugins claim the model 'cart': grovebench:cart and mine.py" in said.err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("def grovebench_models(): return []", "no @grovebench.hookimpl"),
        (PLUGIN.format(name="x").replace("_models", "_model"), "nearest is 'grovebench_models'"),
        (PLUGIN.format(name="x").replace("return [", "return ['x', "), "list of grovebench.Model"),
        (PLUGIN.format(name="x").replace("build=", "problems='binary', build="), "must be a tuple"),
    ],
)
def test_a_broken_plugin_file_is_an_error(cli, source, cause):
    Path("mine.py").write_text(source)
    said = cli("list", "models", "--plugin", "mine.py")
    assert said.code == 2
    assert "the plugin mine.py failed" in said.err
    assert cause in said.err
