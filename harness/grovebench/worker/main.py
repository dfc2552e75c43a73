"""The entry point of a worker process, which answers its supervisor's requests one by one."""

import faulthandler
import os
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from grovebench.contracts.errors import one_line
from grovebench.fit_request import FitRequest, FitResult, FunctionCall
from grovebench.worker import memory
from grovebench.worker.fitting import Fitter
from grovebench.worker.guard import adopt_orphans
from grovebench.worker.output import OutputStreams
from grovebench.worker.prediction_checks import InvalidPredictionError
from grovebench.worker.process_state import GlobalSettings, left_something_running
from grovebench.worker.resources import ResourceTracker
from grovebench.worker.rows import receive_rows

# Limits count what a job adds, so the memory that jobs leave behind needs a bound of its own.
_MOST_LEAKED = 256 * 2**20


class Worker:
    def __init__(self, connection: Connection, streams: OutputStreams) -> None:
        self._connection = connection
        sys.meta_path.insert(0, connection.recv())  # the run's `CodeBundle`
        self._settings = GlobalSettings()
        self._streams = streams
        self._fitter = Fitter()
        self._leaked = 0

    def serve(self) -> None:
        while True:
            self._connection.send(self._answer(self._connection.recv()))

    def _answer(self, request: FitRequest | FunctionCall) -> FitResult:
        tracker = ResourceTracker(request.context, self._connection.send)
        frames = receive_rows(self._connection, request) if isinstance(request, FitRequest) else []
        tracker.start_untimed_stage("setting up")
        threads_before = set(threading.enumerate())
        try:
            if isinstance(request, FitRequest):
                result = self._fitter.fit_and_predict(request, frames, tracker)
            else:
                result = self._fitter.call(request, tracker)
        except MemoryError as error:
            result = _failure("memory", one_line(error))
        except InvalidPredictionError as error:
            result = _failure("failed", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            result = _failure("failed", f"{one_line(error)} ({where})")
        frames.clear()
        if result.status != "ok":  # it may have failed in the middle of a timed stage
            tracker.start_untimed_stage("cleaning up")
        result.peak_memory = tracker.peak_memory
        self._leaked += memory.release_unused() - tracker.memory_baseline
        result.worker_reusable = not (
            self._leaked > _MOST_LEAKED
            or self._settings.changed()
            or left_something_running(threads_before)
            # After a CUDA error, every later CUDA call in the process fails.
            or (result.status != "ok" and request.context.device == "cuda")
        )
        result.worker_reusable &= self._streams.finish_job()
        return result


def _failure(status: str, error: str) -> FitResult:
    details = traceback.format_exc().encode(errors="replace").decode()
    return FitResult(status=status, error=error, details=details)


def main() -> None:
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    faulthandler.enable()
    adopt_orphans()
    memory.fix_allocator_thresholds()
    code, streams = 1, OutputStreams()
    try:
        with suppress(EOFError):
            Worker(Connection(descriptor), streams).serve()
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        traceback.print_exc()
    except BaseException:
        traceback.print_exc()
    finally:
        streams.finish_job()
        os._exit(code)  # an ordinary exit would wait for a model's threads


if __name__ == "__main__":
    main()
