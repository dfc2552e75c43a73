"""Elo ratings: a Bradley-Terry fit, with an interval from a bootstrap over tasks.

Every pair of models meets on every split, so each model's total of wins is all that the fit needs.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ANCHOR = "random-forest"
ANCHOR_RATING = 1000
ROUNDS = 1000
_POINTS_PER_LOG_ODDS = 400 / math.log(10)
# TabArena's: logistic regression with C = 10^6 on base-10 ratings. It moves an ordinary rating by
# far less than a point, and gives a unique, finite one to a model that wins or loses every battle.
_PENALTY = 1e-6 / math.log(10) ** 2
_TOLERANCE = 1e-3  # of the last step, which leaves a far smaller error
_SHARED_STEPS = 8
_MOST_STEPS = 200
_LARGEST_EXPONENT = 700
_CELLS_AT_ONCE = 100_000  # what stays in the processor's cache


def ratings(wins: Floats, anchor: int | None) -> tuple[Floats, Floats, Floats]:
    """Each model's rating, and the low and high ends of its 95% interval.

    `wins` has a row a task: how many rivals each model beats there, ties counting half.
    Without an `anchor`, the ratings' mean is 1,000.
    """
    n_tasks, n_models = wins.shape
    [strength] = _fit(wins.sum(axis=0, keepdims=True), n_tasks, np.zeros(n_models))
    origin = strength.mean() if anchor is None else strength[anchor]
    ends = np.full((2, n_models), np.nan)
    if n_tasks > 1:
        shifts = _resampled(wins, strength) - strength
        # Not the mean, which one hopeless model would drag about, widening every interval.
        shifts -= np.median(shifts, 1, keepdims=True) if anchor is None else shifts[:, [anchor]]
        low, high = np.quantile(shifts, [0.025, 0.975], axis=0)
        ends = strength + np.array([low.clip(max=0), high.clip(min=0)])
    scaled = ANCHOR_RATING + _POINTS_PER_LOG_ODDS * (np.vstack([strength, ends]) - origin)
    # The digits beyond are the solver's, and would tell equal models apart.
    rating, low, high = scaled.round(2)
    return rating, low, high


def _resampled(wins: Floats, start: Floats) -> Floats:
    n_tasks, n_models = wins.shape
    # RandomState, since NumPy promises its stream for ever, and published figures depend on it.
    draws = np.random.RandomState(0).randint(n_tasks, size=(ROUNDS, n_tasks))
    totals = np.array([np.bincount(draw, minlength=n_tasks) for draw in draws]) @ wins
    # Most resamples lie so near the fit to all tasks that its curvature serves for them too.
    shared = np.linalg.inv(_curvature(_chances(start[None]), n_tasks)[0])
    batches = np.array_split(totals, min(ROUNDS, math.ceil(ROUNDS * n_models**2 / _CELLS_AT_ONCE)))
    return np.vstack([_fit(batch, n_tasks, start, shared) for batch in batches])


def _fit(totals: Floats, n_tasks: int, start: Floats, shared: Floats | None = None) -> Floats:
    """Log-odds strengths for each row of win totals, by Newton's method.

    The first steps use the `shared` inverse curvature, which spares a solve for each row.
    """
    strength = np.tile(start, (len(totals), 1))
    order = totals.argsort(axis=1)
    active = np.arange(len(totals))
    for n_steps in range(_MOST_STEPS):
        now = strength[active]
        chances = _chances(now)
        gradient = totals[active] - n_tasks * (chances.sum(axis=2) - 0.5) - _PENALTY * now
        if shared is not None and n_steps < _SHARED_STEPS:
            step = gradient @ shared
        else:
            step = np.linalg.solve(_curvature(chances, n_tasks), gradient[:, :, None])[:, :, 0]
        step -= step.mean(axis=1, keepdims=True)
        # A full step can overshoot where the likelihood is flat, so limit how far a gap moves.
        moves = np.abs(np.diff(np.take_along_axis(step, order[active], axis=1)))
        strength[active] += step / moves.max(axis=1, initial=1, keepdims=True)
        active = active[np.abs(step).max(axis=1) > _TOLERANCE]
        if not len(active):
            return strength
    raise ArithmeticError("the Elo fit did not converge")


def _chances(strength: Floats) -> Floats:
    """For each row of strengths, the chance that each model beats each."""
    if np.abs(strength).max() > _LARGEST_EXPONENT:
        gaps = strength[:, :, None] - strength[:, None, :]
        return np.asarray((1 + np.tanh(gaps / 2)) / 2)
    odds = np.exp(strength)
    chances: Floats = odds[:, :, None] + odds[:, None, :]
    np.divide(odds[:, :, None], chances, out=chances)
    return chances


def _curvature(chances: Floats, n_tasks: int) -> Floats:
    curvature = -n_tasks * chances * chances.swapaxes(1, 2)
    diagonal = np.arange(chances.shape[1])
    curvature[:, diagonal, diagonal] += _PENALTY - curvature.sum(axis=2)
    return curvature
