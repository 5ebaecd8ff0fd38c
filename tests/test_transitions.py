"""Peaks, coexistence and finite-size scaling."""

import math
import re
import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats
from truth import FALSE_ALARM, GROUPS, ising, potts, runs

import parflat
from parflat import InputError, NoCoexistenceError, exact
from parflat.analysis.measured import Measured

LIMIT = stats.t.isf(FALSE_ALARM / 2, GROUPS - 1)


def two_phases(sites, beta=1.4, latent=0.7, ratio=3.0, floor=12.0):
    """Two Gaussian peaks of one width at `beta`, with a flat valley between them."""
    energy = np.arange(-2.0 * sites, 1, max(sites // 20000, 1))
    means = -1.3 * sites + np.array([[-0.5], [0.5]]) * latent * sites
    ln_p = -((energy - means) ** 2) / (2 * sites) + [[math.log(ratio)], [0]]
    valley = np.where((means[0] < energy) & (energy < means[1]), -floor, -np.inf)
    ln_g = special.logsumexp([*ln_p, valley], axis=0) + beta * energy
    return SimpleNamespace(energy=energy, ln_g=ln_g, sites=sites)


@pytest.mark.parametrize("sites", [1000, 100_000])
def test_coexistence_is_found_however_narrow(sites):
    found = parflat.coexistence(two_phases(sites), ratio=3)
    shift = math.log(3) / (0.7 * sites)
    assert 1 / found.equal_weight.value == pytest.approx(1.4, abs=shift / 100)
    assert 1 / found.equal_height.value == pytest.approx(1.4 - shift, abs=shift / 100)
    assert found.latent_heat.value == pytest.approx(0.7, rel=1e-4)
    # The disordered side has risen by ln 3, and the valley by a part of that.
    assert 12 < found.barrier.value < 12 + math.log(3)


@cache
def ten_state_runs():
    return runs(potts(10, 8, 8), {"stop.error": 0.03}, 24)


@pytest.mark.long
def test_potts_coexistence_has_honest_errors():
    found = [parflat.coexistence(result, ratio=10) for result in ten_state_runs()]
    low, high = stats.f.ppf([FALSE_ALARM / 2, 1 - FALSE_ALARM / 2], 23, 24 * (GROUPS - 1))
    for name, column in zip(found[0]._fields, zip(*found, strict=True), strict=True):
        scatter = np.var([x.value for x in column], ddof=1)
        assert low < scatter / np.mean([x.error**2 for x in column]) < high, name
    # With the ordered phases counted, even 8×8 is within 1% of the infinite lattice.
    assert found[0].equal_weight.value == pytest.approx(1 / math.log(1 + 10**0.5), rel=0.01)


def test_at_equal_height_the_peaks_are_equally_high():
    found = parflat.coexistence(ten_state_runs())
    table = parflat.distribution(ten_state_runs(), found.equal_height.value)
    near = [
        abs(table["energy"] - e.value) < 0.05
        for e in (found.ordered_energy, found.disordered_energy)
    ]
    ordered, disordered = (table["probability"][side].mean() for side in near)
    assert ordered == pytest.approx(disordered, rel=0.3)  # the ordered side is a comb


@pytest.mark.parametrize(
    "shape", [[4, 4], [5, 5], [6, 6], [8, 8], [12, 12], [32, 32], [4, 16], [64]]
)
def test_one_peak_is_refused(shape):
    with pytest.raises(NoCoexistenceError, match="one peak"):
        parflat.coexistence(exact.ising(shape))


def test_a_comb_without_gaps_is_no_coexistence():
    """Couplings with no common unit broaden each level."""
    sharp, energy = exact.ising([8, 8]), np.arange(-132, 0, 0.25)
    ln_g = special.logsumexp(sharp.ln_g - (energy[:, None] - sharp.energy) ** 2, axis=1)
    with pytest.raises(NoCoexistenceError, match="one peak"):
        parflat.coexistence(SimpleNamespace(energy=energy, ln_g=ln_g, sites=64))


def test_a_comb_hides_no_coexistence():
    combed = two_phases(1000, floor=3.0)
    combed.ln_g += 20 * np.cos(np.pi * combed.energy / 2)
    assert parflat.coexistence(combed).latent_heat.value == pytest.approx(0.7, rel=0.01)


def test_noise_makes_no_second_peak():
    for result in runs(ising(16, 16), {"stop.error": 0.1}, 5):
        estimates, refusal, _ = parflat.transitions(result)
        assert "one peak" in refusal
        assert len(estimates) == 4


def test_a_peak_beyond_the_range_is_not_reported():
    assert parflat.peaks(runs(ising(12, 12), {"energy.min": -200}, 1)[0]) == []


@cache
def sizes():
    return [r for side in (8, 12, 16) for r in runs(ising(side, side), {"stop.error": 0.02}, 2)]


def test_scaling_finds_onsager():
    found = parflat.scaling(sizes(), nu=1)
    assert list(found.sizes) == [8, 12, 16]
    # Corrections to scaling at these sizes are a few tenths of a per cent.
    crossing, (_, limit) = found.crossings[12, 16], found.limits["heat_capacity_peak_temperature"]
    for estimate in (crossing.temperature, limit.value):
        assert abs(estimate.value - 2.269185) < 0.015 + LIMIT * estimate.error
    assert abs(crossing.nu.value - 1) < 0.05 + LIMIT * crossing.nu.error
    at = [parflat.analyze(sizes()[i : i + 2], crossing.temperature.value) for i in (2, 4)]
    assert at[0]["binder"] == pytest.approx(at[1]["binder"], abs=1e-9)


@pytest.mark.long
def test_crossings_have_honest_errors():
    small, large = (runs(ising(side, side), {"stop.error": 0.03}, 30) for side in (4, 8))
    found = list(map(parflat.binder_crossing, small, large, strict=True))
    low, high = stats.f.ppf([FALSE_ALARM / 2, 1 - FALSE_ALARM / 2], 29, 30 * (GROUPS - 1))
    for column in zip(*found, strict=True):
        scatter = np.var([x.value for x in column], ddof=1)
        assert low < scatter / np.mean([x.error**2 for x in column]) < high


def test_extrapolation_keeps_correlations():
    noise, sides = np.r_[0, np.random.default_rng(0).normal(size=GROUPS)], np.array([4, 8, 16, 32])
    values = [Measured(2 + 3 / side - 5 / side**2 + noise / 100) for side in sides]
    limit = parflat.extrapolate(sides, values, [1, 2])
    assert (limit.value.value, limit.chi_squared) == pytest.approx((2, 0))
    assert limit.value.error == pytest.approx(
        values[0].error
    )  # a common shift does not average out
    assert parflat.extrapolate(sides, [Measured(v.samples[:1]) for v in values], [1]).freedom == 2


def test_scaling_refuses_mixed_runs():
    with pytest.raises(InputError, match="two sizes or more"):
        parflat.scaling(sizes()[:2])
    with pytest.raises(InputError, match=r"differ in model\.name"):
        parflat.scaling([sizes()[0], ten_state_runs()[0]])
    with pytest.raises(InputError, match="not in proportion"):
        parflat.scaling([sizes()[0], *runs(ising(4, 6), {}, 1)])


@pytest.mark.long
@pytest.mark.parametrize(
    ("study", "dimensions", "sides", "within"),
    [
        ("ising2d", 2, (8, 12, 16), 2),
        ("ising3d", 3, (6, 8, 10), 2),
        ("potts", 2, (8, 10, 12), 15),
        ("heisenberg", 3, (4, 5, 6), 2),
        ("xy", 2, (6, 8, 12), 2),
    ],
)
def test_the_studies_run_at_small_sizes(study, dimensions, sides, within, capsys):
    """They then land `within` so many per cent of the known values."""
    stem = Path(__file__).parents[1] / "jobs" / f"tc_{study}"
    for side in sides:
        settings = {"model.shape": [side] * dimensions, "output": f"{stem.name}-L{side}.h5"}
        parflat.run(stem.with_suffix(".toml"), settings)
    assert f"{stem.name}-L16.h5" in stem.with_suffix(".sbatch").read_text()
    runpy.run_path(str(stem.with_suffix(".py")))
    misses = re.findall(r"([+-][\d.]+)% from", capsys.readouterr().out)
    assert misses and max(abs(float(miss)) for miss in misses) < within
    assert Path(f"{stem.name}.png").exists()
