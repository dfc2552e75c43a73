import statistics
import time


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def in_turns(benchmark, ours, peer, rounds):
    """The medians of two measurements that alternate, so that drift affects both alike."""
    pairs = []
    benchmark.pedantic(lambda: pairs.append((ours(), peer())), rounds=rounds)
    return [statistics.median(figures) for figures in zip(*pairs, strict=True)]
