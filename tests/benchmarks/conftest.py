import pytest

_RATIOS = []


@pytest.fixture
def hold_to(benchmark, request):
    """Records a ratio of two figures from this run, and fails the benchmark if it misses."""

    def check(ours, peer, unit, at_most=None, at_least=None):
        ratio = ours / peer
        benchmark.extra_info.update(ours=ours, peer=peer, unit=unit, ratio=ratio)
        target = f"at most {at_most:.2f}" if at_most else f"at least {at_least:.2f}"
        _RATIOS.append(
            f"{request.node.name}: {ours:.4g} / {peer:.4g} {unit} = {ratio:.2f}, {target}"
        )
        assert ratio <= at_most if at_most else ratio >= at_least

    return check


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("ratios")
    for line in _RATIOS:
        terminalreporter.line(line)
