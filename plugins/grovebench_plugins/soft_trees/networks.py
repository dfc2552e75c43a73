"""The networks that feed a forest, or that form its output head."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_CHANNELS = (24, 48)
_MIN_SIDE_TO_POOL = 8


class MLP(nn.Module):
    """Dense layers with ReLU and dropout. With no widths, it returns its input unchanged."""

    def __init__(self, n_inputs: int, widths: Sequence[int] = (), dropout: float = 0.0) -> None:
        super().__init__()
        sizes = [n_inputs, *map(int, widths)]
        self.linears = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.dropout, self.width = float(dropout), sizes[-1]

    def forward(self, rows: Tensor) -> Tensor:
        # Compute with rows on the last axis, which is the layout that the routing layer reads.
        values = rows.T
        for linear in self.linears:
            values = torch.addmm(linear.bias[:, None], linear.weight, values).relu_()
            values = nn.functional.dropout(values, self.dropout, self.training)
        return values.T


class CNN(nn.Module):
    """Two convolutions, each with pooling, batch norm and ReLU, and then one dense layer."""

    def __init__(self, shape: tuple[int, ...], width: int, dropout: float) -> None:
        super().__init__()
        self.shape = (1,) * (3 - len(shape)) + shape
        channels, *sides = self.shape
        stages: list[nn.Module] = []
        for n_out, size in zip(_CHANNELS, (5, 3), strict=True):
            kernel = [size if side > 1 else 1 for side in sides]
            pool = [2 if side >= _MIN_SIDE_TO_POOL else 1 for side in sides]
            padding = [side // 2 for side in kernel]
            # Pooling comes first, so that batch norm and ReLU process fewer values.
            stages += [nn.Conv2d(channels, n_out, kernel, padding=padding, bias=False)]
            stages += [nn.MaxPool2d(pool), nn.BatchNorm2d(n_out), nn.ReLU(inplace=True)]
            channels, sides = (
                n_out,
                [side // factor for side, factor in zip(sides, pool, strict=True)],
            )
        self.stages = nn.Sequential(*stages).to(memory_format=torch.channels_last)
        self.dropout = nn.Dropout(min(2.5 * dropout, 0.9))
        self.dense = MLP(channels * sides[0] * sides[1], [width], dropout)

    def forward(self, rows: Tensor) -> Tensor:
        images = rows.unflatten(1, self.shape).to(memory_format=torch.channels_last)
        return self.dense(self.dropout(self.stages(images).permute(0, 2, 3, 1).flatten(1)))


def wrap_user_network(network: nn.Module, shape: tuple[int, ...]) -> nn.Module:
    """Wrap a copy of the user's network, so that fitting does not modify the original."""
    return nn.Sequential(nn.Unflatten(1, shape), copy.deepcopy(network).cpu().float(), nn.Flatten())


def output_width(network: nn.Module, n_inputs: int) -> int:
    """Return the number of features that the network outputs."""
    with torch.no_grad():
        return int(network.eval()(torch.zeros(2, n_inputs)).shape[1])
