"""The training examples of one tree, and the random numbers that draw them.

An example is a row of a table or a patch of an image. It is packed into one 64-bit integer. From
the highest bits down, these are its offset into `Samples.bins` (40 bits), its class (16 bits) and
its weight, which is how often the bootstrap drew it (8 bits).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from grovebench_plugins.compiling import inline_helper, kernel
from grovebench_plugins.gcforest.samples import Samples

MAX_CLASSES = 2**16
Uint64s = NDArray[np.uint64]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Target(NamedTuple):
    """What the forests learn to predict.

    Attributes:
        labels: Each sample's class number. In regression they are all 0.
        values: Each sample's standardised target. In classification the array is empty.
        n_classes: The number of classes, or 0 in regression.
    """

    labels: Integers
    values: Floats
    n_classes: int


@inline_helper
def offset_of(example: Any) -> Any:
    return example >> uint64(24)


@inline_helper
def label_of(example: Any) -> Any:
    return (example >> uint64(8)) & uint64(0xFFFF)


@inline_helper
def weight_of(example: Any) -> Any:
    return np.int64(example & uint64(0xFF))


@inline_helper
def uniform(rng_state: Uint64s) -> Any:
    """Return a random number in [0, 1) from the SplitMix64 generator.

    Each tree has its own state, so the result does not depend on the number of threads.
    """
    rng_state[0] += uint64(0x9E3779B97F4A7C15)
    bits = (rng_state[0] ^ (rng_state[0] >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return np.int64(bits >> uint64(11)) * 2.0**-53


@inline_helper
def draw_next(order: Integers, n_drawn: int, rng_state: Uint64s) -> Any:
    """Draw one more item of `order` without replacement, by a step of a Fisher-Yates shuffle."""
    i = n_drawn + int(uniform(rng_state) * (len(order) - n_drawn))
    order[n_drawn], order[i] = order[i], order[n_drawn]
    return order[n_drawn]


@kernel
def draw_examples(
    samples: Samples,
    labels: Integers,
    group_ids: Integers,
    train_groups: Integers,
    bootstrap: bool,
    n_patches: int,
    rng_state: Uint64s,
    unseen: NDArray[np.bool_],
) -> Uint64s:
    """Return one tree's packed examples, and mark the samples it does not use in `unseen`.

    Whole groups are drawn from `train_groups`, with replacement if `bootstrap` is set. Each drawn
    sample contributes `n_patches` of its patches.
    """
    draws = np.zeros(len(group_ids), np.int64)
    for i in range(len(train_groups)):
        draws[train_groups[int(uniform(rng_state) * len(train_groups)) if bootstrap else i]] += 1
    examples = np.empty(len(group_ids) * n_patches, np.uint64)
    patches, n_examples = np.arange(len(samples.patch_offsets)), 0
    for sample in range(len(group_ids)):
        weight = min(draws[group_ids[sample]], 0xFF)
        unseen[sample] = weight == 0
        example = sample * samples.step << 24 | labels[sample] << 8 | weight
        if len(patches) == 1:  # Avoid branching on the weight, which the CPU cannot predict.
            examples[n_examples] = example
            n_examples += weight > 0
            continue
        for n_drawn in range(n_patches if weight else 0):
            patch = n_drawn if n_patches == len(patches) else draw_next(patches, n_drawn, rng_state)
            examples[n_examples] = example + (np.int64(samples.patch_offsets[patch]) << 24)
            n_examples += 1
    return examples[:n_examples]


@inline_helper
def value_of(example: Any, values: Floats, step: int) -> Any:
    """Return the regression target of the sample that an example belongs to."""
    return values[offset_of(example) if step == 1 else offset_of(example) // uint64(step)]
