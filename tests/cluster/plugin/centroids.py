"""The helper file, which a worker has only if it travelled with the plugin."""

import numpy as np


def find(values, labels, seed):
    centres = np.array([values[labels == label].mean(axis=0) for label in np.unique(labels)])
    return centres + np.random.default_rng(seed).normal(0, 0.1, centres.shape)


def probabilities(values, centres):
    closeness = np.exp(-np.linalg.norm(values[:, None] - centres, axis=2))
    return closeness / closeness.sum(axis=1, keepdims=True)
