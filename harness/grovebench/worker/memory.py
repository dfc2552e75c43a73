"""Reads and resets the memory of a worker and its children."""

import ctypes
import gc
import re
from contextlib import suppress
from pathlib import Path

import psutil

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


def resident() -> int:
    return psutil.Process().memory_info().rss


def release_unused() -> int:
    """Give free memory back, or the next job would use it uncounted. Returns what stays."""
    gc.collect()
    if _malloc_trim is not None:
        _malloc_trim(0)
    return resident()


class HighWaterMark:
    """The most that this process has held since the mark was made.

    Linux keeps that figure. Elsewhere only the supervisor's polling sees a peak that has passed.
    """

    def __init__(self) -> None:
        self._kernel_keeps_it = False
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._kernel_keeps_it = True

    def read(self) -> int:
        if self._kernel_keeps_it:
            status = Path("/proc/self/status").read_bytes()
            if found := re.search(rb"VmHWM:\s*(\d+) kB", status):
                return int(found[1]) * 1024
        return resident()


def process_tree_memory(pid: int) -> int:
    """A process's resident memory, and what its descendants hold besides."""
    try:
        root = psutil.Process(pid)
        unshared = root.memory_info().rss
        children = [] if _has_no_children(pid) else root.children(recursive=True)
    except psutil.NoSuchProcess:
        return 0
    # Pages that the children share only with each other show in the proportional sizes alone.
    proportional = 0
    for process in [root, *children] if children else []:
        with suppress(psutil.NoSuchProcess):
            try:
                sizes = process.memory_full_info()
                own, share = sizes.uss, getattr(sizes, "pss", 0)  # only Linux has it
            except psutil.AccessDenied:
                own, share = process.memory_info().rss, 0
            unshared += 0 if process is root else own
            proportional += share
    return max(unshared, proportional)


def _has_no_children(pid: int) -> bool:
    """This avoids psutil's search of every process on the machine, which would slow timed jobs.

    Linux lists each thread's children. Elsewhere the answer is always no.
    """
    try:
        lists = [file.read_bytes() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # a thread has just ended
        return False
    return bool(lists) and not any(lists)
