"""Models that misbehave, or that write down what they see in the folder `$TOY_NOTES`."""

import ctypes
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import uuid
from functools import partial
from pathlib import Path

import numpy as np

import grovebench


def note(kind, **facts):
    draft = Path(os.environ["TOY_NOTES"], uuid.uuid4().hex)
    draft.write_bytes(pickle.dumps(facts))
    draft.rename(draft.with_suffix(f".{kind}"))


class Toy:
    """Predicts the first class, after doing `deed` in `fit`."""

    def __init__(self, deed, context):
        self.deed, self.context = deed, context

    def fit(self, X, y):
        self.deed()
        return self

    def predict(self, X):
        return np.zeros(len(X))


class Answering(Toy):
    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return self.deed(len(X))


class Predicting(Answering):
    predict_proba = property()

    def predict(self, X):
        return self.deed(len(X))


class Spy(Toy):
    def fit(self, X, y):
        self.seen = {"X": X, "y": y, "context": dataclasses.asdict(self.context)}
        return self

    def predict(self, X):
        note("spy", test=X, pid=os.getpid(), draw=np.random.random(), **self.seen)
        return super().predict(X)


class ByPosition(Toy):
    def predict(self, X):
        return np.arange(len(X)) * 2 // len(X)


class Oracle(Toy):
    """Looks the class up by the `signal` column, and guesses the first for a new signal."""

    def fit(self, X, y):
        self.deed()
        self.known = dict(zip(X["signal"], y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.known.get(signal, 0) for signal in X["signal"]])

    def predict_proba(self, X):
        return np.eye(self.context.n_classes)[self.predict(X)]


def child(code, **settings):
    process = subprocess.Popen([sys.executable, "-c", code], **settings)
    note("pid", pid=process.pid)
    return process


def hang():
    """Holds the GIL, with a child and a daemon that has left its session and its parent."""
    child("import time; time.sleep(600)")
    daemon = "import os, time\nif os.fork(): os._exit(0)\nprint(os.getpid(), flush=True)\n"
    process = child(daemon + "time.sleep(600)", start_new_session=True, stdout=subprocess.PIPE)
    note("pid", pid=int(process.stdout.readline()))
    note("pid", pid=os.getpid())
    note("hanging")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ctypes.PyDLL(None).sleep(600)


def hang_if_told():
    if "TOY_HANG" in os.environ:
        hang()
    note("fit")


def hog():
    # Bounded, so that a broken limit fails a test and not the machine.
    held = [np.ones(2**21) for _ in range(200)]
    time.sleep(600)
    return held


def hog_in_child():
    child("import time; held = b'x' * 2**30; time.sleep(600)").wait()


def flood():
    for _ in range(5000):
        print("FLOOD" * 200)
        os.write(2, b"FLOOD\xff" * 200)


def fail():
    note("fit")
    if "TOY_MENDED" not in os.environ:
        print("about to fail")
        raise ValueError("no luck")


def leave_child():
    child("import time; time.sleep(600)")


def leave_thread():
    note("pid", pid=os.getpid())
    threading.Thread(target=time.sleep, args=[600]).start()


def note_pools():
    import joblib
    import sklearn.ensemble  # noqa: F401  (for its OpenMP and SciPy's BLAS)
    import threadpoolctl

    sizes = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    note("pools", sizes=sizes, joblib=joblib.effective_n_jobs(-1))
    threadpoolctl.threadpool_limits(7)


def hog_shared_by_children():
    """Neither child owns the pages, since each shares them with the other."""
    child("import os, time; held = b'x' * 2**29; os.fork(); time.sleep(600)").wait()


def use_loky():
    import joblib

    assert joblib.Parallel(2)(joblib.delayed(nothing)() for _ in range(2)) == [None, None]


def configure_scikit_learn():
    import sklearn

    sklearn.set_config(transform_output="pandas")


def kill_cluster_worker():
    """The process that started this worker's guard."""
    import psutil

    note("fit")
    psutil.Process().parent().parent().kill()
    time.sleep(600)


def hang_once():
    if not any(Path(os.environ["TOY_NOTES"]).glob("*.hanging")):
        hang()


def note_worker():
    note("worker", pid=os.getpid(), gpu=os.environ["CUDA_VISIBLE_DEVICES"])


def meet_another_job():
    """Ends only once a job has started in a second worker, so two must run at once."""
    note_worker()
    deadline = time.monotonic() + 60
    files = partial(Path(os.environ["TOY_NOTES"]).glob, "*.worker")
    while len({pickle.loads(file.read_bytes())["pid"] for file in files()}) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def note_table_file():
    """A cluster's worker keeps the table beside the code that it was sent."""
    path = Path(__file__).parents[1] / "table"
    note("table", path=path, written=path.stat().st_mtime_ns)


class Guesser(Toy):
    """Its score follows from its seed. It writes down its process, and that it has finished."""

    def predict(self, X):
        note("pid", pid=os.getpid(), guard=os.getppid())
        time.sleep(0.02)
        note("guessed", seed=self.context.seed)
        return np.random.default_rng(self.context.seed).integers(
            self.context.n_classes, size=len(X)
        )


class Checksum(Toy):
    def predict(self, X):
        return X.astype(float).to_numpy() @ np.arange(X.shape[1])


class NeedsItsDevice(Toy):
    def fit(self, X, y):
        on_gpu = self.context.device == "cuda"
        assert not on_gpu or os.environ["FAKE_GPUS"] == "1"
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0" * on_gpu


def compute_for_a_second():
    until = time.process_time() + 1
    while time.process_time() < until:
        pass


def nothing():
    pass


KINDS = {
    "idle": (Toy, nothing),
    "spy": (Spy, nothing),
    "by-position": (ByPosition, nothing),
    "oracle": (Oracle, lambda: note("fit")),
    "hang": (Toy, hang),
    "hang-if-told": (Toy, hang_if_told),
    "hang-once": (Toy, hang_once),
    "kill-cluster-worker": (Toy, kill_cluster_worker),
    "note-worker": (Toy, note_worker),
    "note-table-file": (Toy, note_table_file),
    "checksum": (Checksum, nothing),
    "guesser": (Guesser, nothing),
    "nap": (Toy, lambda: (note("nap"), time.sleep(0.2))),
    "one-second": (Toy, compute_for_a_second),
    "hog": (Toy, hog),
    "hog-in-child": (Toy, hog_in_child),
    "hog-shared": (Toy, hog_shared_by_children),
    "loky": (Toy, use_loky),
    "set-sklearn": (Toy, configure_scikit_learn),
    "set-numpy": (Toy, lambda: np.seterr(all="raise")),
    "set-folder": (Toy, lambda: os.chdir("/")),
    "set-variable": (Toy, lambda: os.environ.update(OMP_NUM_THREADS="9")),
    "use-100-mib": (Toy, lambda: np.ones(100 * 2**17).sum()),
    "use-320-mib": (Toy, lambda: np.ones(320 * 2**17).sum()),
    "segfault": (Toy, lambda: ctypes.string_at(0)),
    "exit": (Toy, lambda: sys.exit(0)),
    "hard-exit": (Toy, lambda: os._exit(3)),
    "flood": (Toy, flood),
    "fail": (Toy, fail),
    "leave-child": (Toy, leave_child),
    "leave-thread": (Toy, leave_thread),
    "pools": (Toy, note_pools),
    "proba-nan": (Answering, lambda n: np.full((n, 2), np.nan)),
    "proba-shape": (Answering, lambda n: np.full((n, 4), 0.25)),
    "proba-sum": (Answering, lambda n: np.full((n, 2), 0.4)),
    "proba-generous": (Answering, lambda n: np.full((n, 2), 0.502)),
    "proba-negative": (Answering, lambda n: np.tile([1.5, -0.5], (n, 1))),
    "predict-short": (Predicting, lambda n: np.zeros(n - 1)),
    "predict-stranger": (Predicting, lambda n: np.full(n, 5)),
    "predict-text": (Predicting, lambda n: ["yes"] * n),
}


class Untouched:
    def fit_transform(self, X, y):
        return X

    def transform(self, X):
        return X


class SpyTransformer(Untouched):
    def fit_transform(self, X, y):
        note("transformer", X=X, y=y)
        return X


@grovebench.hookimpl
def grovebench_preprocessors():
    """`untouched` is `none` without the seconds that scikit-learn takes to import."""
    return [
        grovebench.Preprocessor(name="untouched", build=lambda context: Untouched()),
        grovebench.Preprocessor(name="spy", build=lambda context: SpyTransformer()),
    ]


@grovebench.hookimpl
def grovebench_models():
    return [
        grovebench.Model(name=name, build=partial(kind, deed), preprocessor="untouched")
        for name, (kind, deed) in KINDS.items()
    ] + [
        grovebench.Model(
            name=name, build=partial(kind, deed), preprocessor="untouched", devices=("cpu", "cuda")
        )
        for name, kind, deed in [
            ("needs-its-device", NeedsItsDevice, nothing),
            ("meet-another-job", Toy, meet_another_job),
        ]
    ]
