"""The main loop of a worker process."""

import faulthandler
import os
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import one_line
from grovebench.execution import memory
from grovebench.execution.answers import BadAnswerError
from grovebench.execution.fitting import Fitter
from grovebench.execution.guard import adopt_orphans
from grovebench.execution.messages import Assignment, Errand, Outcome
from grovebench.execution.meter import Meter
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.process_state import GlobalSettings, left_something_running
from grovebench.execution.rows import take_rows
from grovebench.execution.streaming import receive_rows

# Limits count what a job adds, so memory that jobs leave behind needs a bound of its own.
_MOST_LEAKED = 256 * 2**20


class JobLoop:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        code: PinnedCode = connection.recv()
        code.install()
        self._settings = GlobalSettings()
        self._fitter = Fitter()
        self._features: pd.DataFrame = None
        self._leaked = 0

    def serve(self) -> None:
        while True:
            message = self._connection.recv()
            if isinstance(message, Assignment | Errand):
                self._connection.send(self._attempt(message))
            else:  # None comes first, to let go of the old table before the new one arrives
                self._features = message

    def _attempt(self, job: Assignment | Errand) -> Outcome:
        meter = Meter(job.context, self._connection.send)
        frames = []
        if self._features is None and isinstance(job, Assignment):
            frames = receive_rows(self._connection, job.parts)
        meter.set_up("setting up")
        threads_before = set(threading.enumerate())
        try:
            if isinstance(job, Errand):
                outcome = self._fitter.run_errand(job, meter)
            else:
                outcome = self._fitter.run(
                    job, frames or take_rows(self._features, job.parts), meter
                )
        except MemoryError as error:
            outcome = _failure("memory", one_line(error))
        except BadAnswerError as error:
            outcome = _failure("failed", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            outcome = _failure("failed", f"{one_line(error)} ({where})")
        frames.clear()
        meter.set_up("cleaning up")
        outcome.peak_memory = meter.peak_memory
        self._leaked += memory.settle() - meter.floor
        outcome.worker_reusable = not (
            self._leaked > _MOST_LEAKED
            or self._settings.changed()
            or left_something_running(threads_before)
            # A CUDA error poisons every later call in its process.
            or (outcome.status != "ok" and job.context.device == "cuda")
        )
        return outcome


def _failure(status: str, error: str) -> Outcome:
    details = traceback.format_exc().encode(errors="replace").decode()
    return Outcome(status=status, error=error, details=details)


def main() -> None:
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    faulthandler.enable()
    adopt_orphans()
    code = 1
    try:
        with suppress(EOFError):
            JobLoop(Connection(descriptor)).serve()
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        traceback.print_exc()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)  # an ordinary exit would wait for a model's threads


if __name__ == "__main__":
    main()
