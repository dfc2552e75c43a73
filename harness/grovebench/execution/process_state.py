"""Keeps what one job does to a warm worker from reaching the next."""

import gc
import os
import random
import sys
import threading
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


class ProcessState:
    def __init__(self) -> None:
        self._n_modules = 0
        self._pools: Any = None

    def reset(self, seed: int, threads: int) -> None:
        """Seed the global generators, and undo any widening of the thread pools."""
        if len(sys.modules) != self._n_modules:
            self._n_modules = len(sys.modules)
            self._pools = ThreadpoolController()  # slow, so only when new libraries have come
        self._pools.limit(limits=threads)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
            torch.set_num_threads(threads)


def freeze_libraries() -> None:
    """Spare later collections the libraries' millions of objects."""
    gc.collect()
    gc.freeze()


def left_something_running(threads_before: set[threading.Thread]) -> bool:
    """Whether a job's thread or process lives on, to take a core or memory from the next job."""
    for thread in set(threading.enumerate()) - threads_before:
        if type(thread).__name__ == "_DummyThread":  # a native thread that once ran Python code
            continue
        thread.join(timeout=0.05)  # a pool that was closed may still be winding down
        if thread.is_alive():
            return True
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
