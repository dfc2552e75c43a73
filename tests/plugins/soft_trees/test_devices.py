"""Fake tensors test device placement without a GPU. They hold no values, so a read fails."""

import copy
import pickle

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing import assert_close

from grovebench_plugins.soft_trees import NeuralForestClassifier, SoftTreeClassifier
from grovebench_plugins.soft_trees.networks import CNN
from grovebench_plugins.soft_trees.training import AutogradTrainer
from support.soft_trees import ESTIMATORS, KINDS, needs_gpu, random_model


def model_and_rows(kind):
    model, x, y = random_model("alternating" if kind == "cnn" else kind, seed=1)
    if kind == "cnn":
        model.network = CNN((2, 3), 6, 0.1)
    return model, x, y


def train_and_predict(model, x, y):
    with torch.no_grad():
        trainer = AutogradTrainer(model, x, y, 0.01)
        for _ in range(2):
            model.eval().update_between_epochs(x, [12, 12, 13])
            model.train()
            list(trainer.run_epoch(np.arange(37), [0, 20, 37], 0.01))
        return model.eval().outputs(x)


def on_fake_device(model, x, y):
    model, x, y = (part.to("meta") for part in (model, x, y))
    with FakeTensorMode(allow_non_fake_inputs=True):
        return train_and_predict(model, x, y)


@pytest.mark.parametrize("kind", [*KINDS, "cnn"])
def test_an_epoch_stays_on_its_device_and_reads_nothing_back(kind):
    outputs = on_fake_device(*model_and_rows(kind))
    assert (outputs.device.type, len(outputs)) == ("meta", 37)


@pytest.mark.parametrize(
    "flaw", [lambda loss: loss * torch.ones(2), lambda loss: loss * loss.item()]
)
def test_the_fake_device_catches_a_stray_tensor_and_a_read(flaw):
    model, x, y = model_and_rows("softmax")
    model.loss = lambda x, y, loss=model.loss: flaw(loss(x, y)).sum()
    with pytest.raises(RuntimeError, match=r"(?i)device|_local_scalar_dense"):
        on_fake_device(model, x, y)


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="device='cuda' needs a GPU"):
        SoftTreeClassifier(device="cuda").fit([[0], [1]], [0, 1])


@needs_gpu
@pytest.mark.parametrize("kind", KINDS)
def test_an_epoch_on_cuda_equals_the_cpus(kind):
    parts = model_and_rows(kind)
    on_gpu = train_and_predict(*(copy.deepcopy(part).cuda() for part in parts))
    assert_close(on_gpu.cpu(), train_and_predict(*parts), rtol=1e-2, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("kind", [*KINDS, "cnn"])
def test_an_epoch_on_cuda_never_synchronises(kind):
    parts = [part.cuda() for part in model_and_rows(kind)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert train_and_predict(*parts).is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_gpu
@pytest.mark.parametrize("shape", [None, (8, 8)])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fit_on_cuda_learns_follows_its_seed_and_pickles_for_a_cpu(kind, shape):
    X, y = load_digits(return_X_y=True)
    settings = {"shape": shape, "max_epochs": 15, "device": "cuda", "random_state": 0}
    one, same = (kind(**settings).fit(X[::2], y[::2]) for _ in range(2))
    assert one.routing_.weight.is_cuda
    assert np.array_equal(one.validation_errors_, same.validation_errors_)
    on_cpu = pickle.loads(pickle.dumps(one)).set_params(device="cpu")
    assert not on_cpu.routing_.weight.is_cuda
    assert 0.7 < on_cpu.score(X, y) == pytest.approx(one.score(X, y), abs=0.01)


@needs_gpu
def test_a_size_beyond_the_gpus_memory_is_refused():
    with pytest.raises(MemoryError, match="free on cuda"):
        NeuralForestClassifier(depth=30, device="cuda").fit([[0], [1]], [0, 1])
