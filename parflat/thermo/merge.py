"""Independent runs of one job, as one better result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parflat.analysis.averages import anchored, jackknife_error, rms
from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.result import Observable, Result


def system(result: Result) -> dict[str, Any]:
    """What runs must share to estimate the same ln g. How they sampled it does not matter."""
    physics = result.job.physics().items()
    kept = {key: value for key, value in physics if key.startswith(("model", "energy", "order"))}
    return kept | {"the model's data or code": result.fingerprint}


def _check(results: Sequence[Result]) -> None:
    first, seeds = system(results[0]), [result.job.seed for result in results]
    for result in results:
        if different := [key for key, value in system(result).items() if value != first[key]]:
            raise InputError(f"only runs of one job merge, and these differ in {different[0]}")
        if seeds.count(result.job.seed) > 1:
            raise InputError(
                f"two runs have seed {result.job.seed}, so they are not independent; leave one out"
            )
        if not np.isfinite(result.estimate.error):
            raise InputError(f"the run of seed {result.job.seed} has no error bars to weigh it by")


def merged(results: Sequence[Result]) -> Result:
    """Each run weighs as 1 / error². The windows and the history are those of the first.

    Replica r of the result is made of replica r of every run, which is again a jackknife.
    """
    if len(results) == 1:
        return results[0]
    _check(results)
    estimates = [result.estimate for result in results]
    first, level = estimates[0], np.unique(np.concatenate([e.level for e in estimates]))
    places = [np.searchsorted(level, estimate.level) for estimate in estimates]
    shared = np.bincount(np.concatenate(places)) == len(results)

    def mean(parts: list[Floats]) -> Floats:
        """Over the runs that have a value, for arrays [..., level]."""
        total, weights = np.zeros((2, *parts[0].shape[:-1], len(level)))
        for part, place, estimate in zip(parts, places, estimates, strict=True):
            known = ~np.isnan(part)
            total[..., place] += np.where(known, part, 0) / estimate.error**2
            weights[..., place] += known / estimate.error**2
        return total / np.where(weights > 0, weights, np.nan)

    def field(name: str) -> Floats:
        parts = [getattr(estimate, name).T for estimate in estimates]
        if not parts[0].size or all(np.array_equal(part, parts[0]) for part in parts):
            return parts[0].T
        return mean(parts).T

    edges = field("bin_low")
    if not shared.any() or not all(
        e.jumps.shape == first.jumps.shape and np.allclose(e.bin_low, edges[place])
        for e, place in zip(estimates, places, strict=True)
    ):
        raise InputError("these runs have different bins, so they cannot be merged")
    curves = [np.vstack([e.ln_g, e.method_ln_g, e.replicas]) for e in estimates]
    for curve, place in zip(curves, places, strict=True):
        curve -= curve[:, shared[place]].mean(axis=1, keepdims=True)
    by_sum = first.anchor in ("total", "unit-sum")
    constant = np.logaddexp.reduce(first.ln_g) if by_sum else first.ln_g[0]
    ln_g, own, replicas = np.split(anchored(mean(curves), by_sum, constant), [1, 2])
    error = np.maximum(jackknife_error(replicas), first.ln_g_error.min() / 1e3)
    observables = {}
    for name in results[0].observables:
        parts = [result.observables[name] for result in results]
        samples = mean([np.vstack([part.mean, part.replicas]) for part in parts])
        observables[name] = Observable(samples[0], jackknife_error(samples[1:]), samples[1:])
    histogram = np.zeros(len(level), np.int64)
    np.add.at(histogram, np.concatenate(places), np.concatenate([e.histogram for e in estimates]))
    worst = min(results, key=lambda result: result.converged)
    estimate = replace(
        worst.estimate,
        energy=field("energy"),
        order=field("order"),
        ln_g=ln_g[0],
        ln_g_error=error,
        replicas=replicas,
        method_ln_g=own[0],
        histogram=histogram,
        level=level,
        bin_low=edges,
        bin_high=field("bin_high"),
        transitions=field("transitions"),
        anchor=first.anchor,
        error=rms(error),
    )
    return replace(
        results[0],
        status=worst.status,
        steps=sum(result.steps for result in results),
        seconds=sum(result.seconds for result in results),
        estimate=estimate,
        observables=observables,
        best=min((result.best for result in results), key=lambda best: best.energy),
    )
