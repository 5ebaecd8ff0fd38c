"""The walks of the root finder against exact densities."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats
from truth import FALSE_ALARM

from parflat.roots import find_roots, model
from parflat.roots.problem import pose
from parflat.roots.walks import ContourWalk, Pilot, trace
from parflat.sampling.general.audit import audit
from parflat.sampling.general.sampler import GeneralSampler
from parflat.sampling.sampler import Request

CUBIC, DOMAIN = "x^3 - x", (-2, 2)


def fit_to_quadrature(xi):
    """The p-value of the last points of independent walks, with much weight near both ends."""
    edges, beta = np.linspace(-1.1, 1.05, 21), 8
    settings = {"beta": beta, "xi": xi, "walks": 10_000, "steps": 300, "seed": 1}
    ends = find_roots(CUBIC, edges[[0, -1]], method="metropolis", **settings).walks[:, -1]
    mass = np.array(
        [
            integrate.quad(lambda x: np.exp(-beta * (x**3 - x) ** 2 / 2), *edges[i : i + 2])[0]
            for i in range(len(edges) - 1)
        ]
    )
    return stats.chisquare(np.histogram(ends, edges)[0], len(ends) * mass / mass.sum()).pvalue


@pytest.mark.long
@pytest.mark.parametrize("xi", [0.1, 1.5, 1e6])
def test_the_stationary_density_matches_quadrature(xi):
    assert fit_to_quadrature(xi) > FALSE_ALARM


def test_a_walk_with_no_hastings_ratio_does_not(monkeypatch):
    monkeypatch.setattr(model, "mass", lambda low, high: 2.0)
    assert fit_to_quadrature(0.1) < FALSE_ALARM**3


def test_slanted_steps_fill_a_box_evenly():
    problem, random = pose(["x", "y"], [(0, 1), (0, 2)]), np.random.default_rng(1)
    directions = np.array([[0.6, 0.3], [-0.2, 0.9]])
    states = model.states(problem, np.full((5000, 2), 0.5), directions, model.FLAT, octaves=3)
    ends = trace(problem, states, 2, 300, random)[:, -1]
    counts = np.histogram2d(*ends.T, 5, problem.box.T)[0]
    assert stats.chisquare(counts.ravel()).pvalue > FALSE_ALARM


def test_the_model_passes_the_audit_of_the_contract():
    problem = pose(["log(x) + y", "x y - 1"], (-2, 3))
    states = model.states(problem, np.ones((1, 2)), np.eye(2), 0.5, octaves=4)
    shared = GeneralSampler(model.contract(states[0]), Request()).shared
    assert audit(shared.contract, shared.packing, "", shared.kernels.audit, thorough=False) == 2000


def assert_normal(scores):
    """scores[run, ...] have mean 0, by their own scatter."""
    scores = np.reshape(scores, (len(scores), -1))
    assert stats.ttest_1samp(scores, 0).pvalue.min() > FALSE_ALARM / scores.shape[1]


@pytest.mark.parametrize(
    "settings", [{}, {"beta": 1e8}, {"method": "histogram", "beta": 1e5, "xi": 1e-4, "steps": 2000}]
)
def test_the_variance_at_a_simple_root_is_one_over_beta_slope_squared(settings):
    """f is linear around both roots, so that the law is exact."""
    runs = [find_roots("min(3x + 3, 0.5 - 0.5x)", DOMAIN, seed=s, **settings) for s in range(12)]
    slopes = np.array([3, 0.5])
    mean, sigma, beta = np.array([[(r.mean, r.sigma, r.beta) for r in run] for run in runs]).T
    ratio = sigma.T**2 * beta.T * slopes**2
    assert_normal(ratio - 1)
    assert_normal((mean.T - [-1, 1]) / sigma.T)
    assert ratio.std() < 0.15  # or the tests above would have no power
    assert all(run.beta == settings.get("beta", run[0].beta) for run in runs)


def test_the_region_of_a_double_root_and_of_a_narrow_valley():
    double = [find_roots("x^2", DOMAIN, seed=seed)[0] for seed in range(10)]
    exact = stats.gennorm(4).var()  # of exp(-x⁴)
    assert_normal([root.sigma**2 * (root.beta / 2) ** 0.5 - exact for root in double])
    slopes = np.array([[1000, -1000], [1, 2]])
    valley = [find_roots("1000(x - y); x + 2y", DOMAIN, seed=seed)[0] for seed in range(10)]
    exact = np.diag(np.linalg.inv(slopes.T @ slopes))
    assert_normal([root.sigma**2 * root.beta - exact for root in valley])


def test_a_region_does_not_leak_into_a_nearby_minimum():
    (root,) = find_roots("x((x - 1)^2 + 0.01)", DOMAIN, seed=1)
    assert abs(root.mean) < root.sigma < 0.05


def test_greedy_walks_never_climb_and_only_long_steps_leave_a_well():
    settings = {"method": "greedy", "starts": [1.2], "walks": 100, "steps": 300, "seed": 1}
    short, long = (find_roots(CUBIC, DOMAIN, xi=xi, **settings) for xi in (0.01, 1))
    assert short.x.tolist() == [1]
    assert long.x.tolist() == [-1, 0, 1]
    assert (long.walks[:, 0] == 1.2).all()
    assert (np.diff(np.abs(long.walks**3 - long.walks)) <= 1e-15).all()


def test_the_contour_walk_learns_the_volume_of_each_level():
    """For f = x on [-1, 1], that is the level's width in |x|, over seven orders of magnitude."""
    problem, deviations = pose("x", (-1, 1)), []
    points = np.linspace(-1, 1, 4096)[:, None]
    for seed in range(8):
        walk = ContourWalk(problem, Pilot(points, points), np.random.default_rng(seed))
        walk.sample(10**6, 100)
        window = walk.walk.window
        edges = np.minimum(np.exp(window.grid.outer.edges) * np.median(np.abs(points)), 1)
        difference = window.ln_g - np.log(np.diff(edges))
        deviations.append(difference - difference.mean())
    assert np.abs(deviations).max() < 1  # of a range of 15
    assert_normal(deviations)


def test_only_the_histogram_method_answers_by_regions():
    by_region = find_roots(CUBIC, DOMAIN, method=3, beta=1000, xi=1, seed=1)
    assert [by_region.is_root(x) for x in (1, 1.01, 1.05)] == [True, True, False]
    verified = find_roots(CUBIC, DOMAIN, beta=1000, seed=1)
    assert [verified.is_root(x) for x in (1, 1 + 1e-9, 1.01)] == [True, True, False]
    assert verified.is_root(1.01, tolerance=0.02)


@pytest.mark.parametrize("method", ["greedy", "metropolis", "histogram"])
def test_no_method_takes_a_minimum_for_a_root(method):
    settings = {"method": method, "beta": 100, "steps": 2000, "seed": 1}
    assert not find_roots("x^2 + 1", DOMAIN, **settings)
    (root,) = find_roots("(x + 1)((x - 1)^2 + 0.01)", DOMAIN, **settings)
    assert root.x == -1
    assert method != "histogram" or abs(root.mean + 1) < root.sigma < 0.05


def test_the_study_draws_every_figure_of_the_manuscript(capsys):
    script = runpy.run_path(str(Path(__file__).parents[1] / "jobs" / "biased_walks.py"))
    figures = [script[name]() for name in ("densities", "greedy", "metropolis")]
    titles = [axes.get_title() for figure in figures for axes in figure.axes]
    numbered = [title.partition(":")[0] for title in titles if title.startswith("Fig.")]
    assert numbered == [f"Fig. {number}" for number in range(1, 12)]
    assert capsys.readouterr().out.count("0.5: False") == 2
