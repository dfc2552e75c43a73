"""The training loop, with early stopping and a time limit."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grovebench_plugins.soft_trees.data import Dataset
from grovebench_plugins.soft_trees.leaves import one_hot
from grovebench_plugins.soft_trees.manual_gradients import (
    ManualGradientTrainer,
    supports_manual_gradients,
)
from grovebench_plugins.soft_trees.models import TreeModel

# A smaller improvement still updates the best state, but does not reset the patience.
_MIN_IMPROVEMENT = 1e-4
_STALE_EPOCHS_TO_HALVE_RATE = 3
# The leaves are updated on this many rows before the first epoch, and when time runs out.
_SUBSAMPLE_SIZE = 2000


class AutogradTrainer:
    """Takes training steps with autograd, for any network on any device.

    A step never reads a value back from the device, so it does not wait for a GPU.
    """

    def __init__(self, model: TreeModel, x: Tensor, y: Tensor, weight_decay: float) -> None:
        self._model, self._x, self._y = model, x, y
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        fused = x.device.type != "meta"
        self._optimiser = torch.optim.AdamW(trainable, weight_decay=weight_decay, fused=fused)

    def run_epoch(
        self, order: NDArray[np.intp], batch_bounds: list[int], learning_rate: float
    ) -> Iterator[None]:
        """Take one AdamW step per batch, and yield after each.

        Batch i consists of the rows `order[batch_bounds[i] : batch_bounds[i + 1]]`.
        """
        self._optimiser.param_groups[0]["lr"] = learning_rate
        on_device = torch.from_numpy(order).to(self._x.device, non_blocking=True)
        for start, end in pairwise(batch_bounds):
            rows = on_device[start:end]
            with torch.enable_grad():
                self._optimiser.zero_grad()
                self._model.loss(self._x[rows], self._y[rows]).backward()
            self._optimiser.step()
            yield


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The settings of the training loop. `deadline` is a value of `time.monotonic()`."""

    max_epochs: int
    patience: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    deadline: float


def train(
    model: TreeModel,
    rows: Dataset,
    validation_rows: Dataset,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> list[float]:
    """Train the model, and leave it in the state with the lowest validation error.

    Returns:
        The validation error before training and after each epoch.
    """
    trainer_class = (
        ManualGradientTrainer if supports_manual_gradients(model, rows.x) else AutogradTrainer
    )
    trainer = trainer_class(model, rows.x, rows.y, config.weight_decay)
    n_rows, n_batches = len(rows.x), -(-len(rows.x) // config.batch_size)
    batch_bounds = [n_rows * batch // n_batches for batch in range(n_batches + 1)]

    def update_leaves_and_validate(leaf_rows: Dataset) -> float:
        model.eval().update_between_epochs(leaf_rows.x, leaf_rows.class_sizes)
        return _squared_error(model, validation_rows)

    subsample = rows.subsample(_SUBSAMPLE_SIZE)
    errors, best_state = [update_leaves_and_validate(subsample)], _copy_state(model)
    learning_rate, n_stale, to_beat = float(config.learning_rate), 0, errors[0]
    while len(errors) <= config.max_epochs:
        started = time.monotonic()
        # Reserve part of the remaining time for the leaf update, which reads the rows again.
        step_deadline = started + 0.6 * (config.deadline - started)
        model.train()
        steps = trainer.run_epoch(rng.permutation(n_rows), batch_bounds, learning_rate)
        is_out_of_time = any(time.monotonic() > step_deadline for _ in steps)
        error = update_leaves_and_validate(subsample if is_out_of_time else rows)
        if error < min(errors):
            best_state = _copy_state(model)
        errors.append(error)
        if error < to_beat - _MIN_IMPROVEMENT:
            n_stale, to_beat = 0, error
        else:
            n_stale += 1
        if is_out_of_time or error == math.inf or n_stale == config.patience:
            break
        if config.patience and n_stale and n_stale % _STALE_EPOCHS_TO_HALVE_RATE == 0:
            learning_rate /= 2
    model.zero_grad()
    model.load_state_dict(best_state)
    return errors


def _squared_error(model: TreeModel, rows: Dataset) -> float:
    """Return the mean squared error, which for classes is the Brier score.

    The Brier score is less noisy than accuracy and, unlike the log-loss, is bounded.
    """
    outputs = torch.cat([model.outputs(part) for part in rows.x.split(model.prediction_batch_size)])
    truth = one_hot(rows.y, model.n_classes) if model.n_classes else rows.y[:, None]
    error = float((outputs - truth).square().sum()) / len(truth)
    return error if math.isfinite(error) else math.inf


def _copy_state(model: TreeModel) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in model.state_dict().items()}


@contextmanager
def torch_settings() -> Iterator[None]:
    """Turn off gradients, make cuDNN deterministic, and flush denormal numbers to zero.

    The weights of improbable leaves become denormal, and a CPU is many times slower on those.
    """
    was_flushing = np.float32(2e-38) * np.float32(0.25) == 0
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    torch.set_flush_denormal(True)
    try:
        with torch.no_grad(), np.errstate(under="ignore"):
            yield
    finally:
        torch.set_flush_denormal(bool(was_flushing))
        cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators, and restore their previous state on exit."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
