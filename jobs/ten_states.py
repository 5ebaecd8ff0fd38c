"""Figures 1 to 3 of Liang, J. Stat. Phys. 122, 511 (2006):  python jobs/ten_states.py

Prints each curve and writes ten_states.png.
"""

from pathlib import Path

import numpy as np

import parflat

JOB = Path(__file__).with_name("ten_states.toml")
G = np.array([1, 1, 2, 2, 4])
STEPS = [50_000, 100_000, 150_000, 200_000, 250_000]
RUNS = 100


def study(**method):
    """ε_g[run, N] and ε_f[run, N, subregion] of one method."""
    paths = parflat.trajectories(JOB, STEPS, RUNS, {f"method.{k}": v for k, v in method.items()})
    g = np.exp(paths.ln_g - paths.ln_g.max(axis=-1, keepdims=True))
    g *= G.sum() / g.sum(axis=-1, keepdims=True)
    return np.sqrt(((g - G) ** 2 / G).sum(axis=-1)), paths.epsilon_f


def multicanonical(length):
    return study(name="multicanonical", stage_length=length, stage_growth=1, prior_count=0.1)


def wang_landau(length):
    return study(name="wang-landau", schedule="stages", stage_length=length, stage_growth=1)


def cmc(length, kappa=10):
    return study(name="cmc", batch=length, kappa=kappa)


def draw(axes, title, symbol, curves):
    for length, (error, _) in curves.items():
        mean, spread = error.mean(axis=0), error.std(axis=0) / RUNS**0.5
        axes.errorbar(np.divide(STEPS, 1000), mean, spread, capsize=2, label=f"{symbol} = {length}")
        print(f"{title:30} {symbol:>2} = {length:<6}", *(f"{value:.3f}" for value in mean))
    axes.set(
        title=title,
        xlabel="N / 1000",
        ylabel="mean $\\epsilon_g$",
        ylim=(0, 1.25 * axes.get_ylim()[1]),
    )
    axes.legend(fontsize="small", ncols=2)


def main():
    import matplotlib.pyplot as plt

    batches = (10, 20, 50, 100, 500)
    by_kappa = {kappa: {size: cmc(size, kappa) for size in batches} for kappa in (5, 10, 20)}
    figure, axes = plt.subplot_mosaic("abcd;efg.", figsize=(16, 8), layout="constrained")
    lengths = (500, 1000, 5000, 10000, 25000)
    draw(axes["a"], "Fig. 1a: multicanonical", "L", {n: multicanonical(n) for n in lengths})
    lengths = (1000, 2500, 5000, 10000)
    draw(axes["b"], "Fig. 1b: Wang-Landau", "L′", {n: wang_landau(n) for n in lengths})
    draw(axes["c"], "Fig. 1c: CMC, κ = 10", "L", by_kappa[10])
    axes["d"].boxplot(100 * by_kappa[10][10][1][:, STEPS.index(100_000)])
    axes["d"].set(
        title="Fig. 2: CMC at N = 100,000", xlabel="subregion", ylabel="$\\epsilon_f$ (%)"
    )
    for key, part, (kappa, curves) in zip("efg", "abc", by_kappa.items(), strict=True):
        draw(axes[key], f"Fig. 3{part}: CMC, κ = {kappa}", "L", curves)
    figure.savefig("ten_states.png", dpi=100)


if __name__ == "__main__":
    main()
