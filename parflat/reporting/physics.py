"""Panels of what a run says about its model."""

import numpy as np
from matplotlib.axes import Axes

from parflat.analysis.coexistence import coexistence
from parflat.analysis.entries import array_of, entries_of
from parflat.analysis.peaks import peaks
from parflat.analysis.tables import checked_temperatures, distribution, microcanonical
from parflat.errors import InputError, NoCoexistenceError
from parflat.reporting.figures import literal
from parflat.reporting.subject import Subject, band, titled

MOST_DISTRIBUTIONS = 6
LABELS = {
    "energy": "Energy $U/N$",
    "heat_capacity": "Heat capacity $C/N$",
    "free_energy": "Free energy $F/N$",
    "entropy": "Entropy $S/N$",
    "magnetisation": r"Magnetisation $\langle M\rangle/N$",
    "abs_magnetisation": r"Magnetisation $\langle|M|\rangle/N$",
    "order": r"Order parameter $\langle m\rangle$",
    "susceptibility": r"Susceptibility $\chi/N$",
    "connected_susceptibility": r"Connected susceptibility $\chi'/N$",
    "staggered_order": r"Staggered order $\langle m_s\rangle$",
    "warren_cowley": r"Warren-Cowley $\alpha$",
    "structure_factor": "Structure factor $S(q)$",
    "axis_susceptibility": r"Susceptibility $\chi_a/N$",
    "helicity_modulus": r"Helicity modulus $\Upsilon$",
    "radius_of_gyration": "Radius of gyration $R_g$",
    "end_to_end": "End-to-end distance",
    "binder": "Binder cumulant $U_4$",
}
UNITS = {"energy": "{}", "free_energy": "{}", "heat_capacity": "{}/K", "entropy": "{}/K"}
UNITS |= dict.fromkeys(("susceptibility", "connected_susceptibility"), "per {}")


def ln_g(axes: Axes, subject: Subject) -> None:
    result = subject.result
    if result is None:
        found = subject.density
        axes.plot(
            found.level_energy, found.by_level(found.ln_g[0]), linewidth=1.1, label=subject.label
        )
        axes.set(xlabel=subject.labelled("Energy $E$"), ylabel=r"$\ln g$")
        return
    estimate, order = result.estimate, result.job.order
    if order.joint:
        size = float(np.clip(4000 / len(estimate.level), 0.3, 20))
        dots = axes.scatter(
            estimate.energy,
            estimate.order,
            size,
            estimate.ln_g,
            marker="s",
            linewidths=0,
            rasterized=size < 2,
        )
        axes.figure.colorbar(dots, ax=axes, label=r"$\ln g$")
        axes.set(xlabel=subject.labelled("Energy $E$"), ylabel=titled(order.name or ""))
        return
    error = np.where(np.isfinite(estimate.ln_g_error), estimate.ln_g_error, np.nan)
    # An open bin holds the whole tail, so it does not lie on the curve.
    closed = np.isfinite(estimate.bin_high - estimate.bin_low) | (len(error) < 20)
    band(axes, subject.positions[closed], estimate.ln_g[closed], error[closed], subject.label)
    axes.set(xlabel=subject.axis_label, ylabel=r"$\ln g$")


def beta(axes: Axes, subject: Subject) -> None:
    table = microcanonical(subject.density)
    band(axes, table["energy"], table["beta"], table["beta_error"], subject.label)
    # Single excitations make spikes at both ends, which would flatten the rest.
    low, high = np.nanpercentile(table["beta"], [3, 97])
    if len(axes.lines) > 1:
        low, high = min(low, axes.get_ylim()[0]), max(high, axes.get_ylim()[1])
    if high > low:
        axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    axes.set(
        xlabel=subject.per_site("Energy $E/N$"),
        ylabel=subject.labelled(r"$\beta = \mathrm{d}\ln g/\mathrm{d}E$", "per {}"),
    )


def _telling_temperatures(subject: Subject) -> list[float]:
    if (
        subject.given is not None
        and len(given := checked_temperatures(subject.given)) <= MOST_DISTRIBUTIONS
    ):
        return given.tolist()
    try:
        return [coexistence(subject.density).equal_height.value]
    except NoCoexistenceError:
        tops = [peak.temperature.value for peak in peaks(subject.density)]
        return tops[:1] or [float(np.median(subject.temperatures))]


def probability(axes: Axes, subject: Subject) -> None:
    """As a density, so that sizes compare. By default at coexistence, or else where C peaks."""
    for temperature in _telling_temperatures(subject):
        table = distribution(subject.density, temperature)
        energy, (p, error) = table["energy"], (table[f"probability{e}"] for e in ("", "_error"))
        if not len(likely := np.flatnonzero(p > 1e-4 * p.max())):
            continue
        shown = slice(max(likely[0] - 1, 0), likely[-1] + 2)
        step = np.median(np.diff(energy[shown]))
        label = f"{subject.label}, $T$ = {temperature:.5g}" + " K" * bool(subject.unit)
        band(axes, energy[shown], p[shown] / step, error[shown] / step, label)
    axes.set(
        xlabel=subject.per_site("Energy $E/N$"),
        ylabel=subject.per_site(r"$P(E/N\,|\,T)$", "per {}"),
    )
    headroom = 1.1 + 0.1 * len(axes.lines)  # for the legend
    tops = (np.asarray(line.get_ydata()).max() for line in axes.lines)
    axes.set_ylim(0, headroom * max(tops, default=1))


def against_temperature(axes: Axes, subject: Subject, name: str) -> None:
    table = subject.table
    names = [n for n in table if f"{n}_error" in table]
    if not (curves := [name] if name in names else entries_of(name, names)):
        known = ", ".join(dict.fromkeys(map(array_of, names)))
        raise InputError(f"show: {subject.label} has no {name}; its columns are {known}")
    if np.isnan(table[name]).all():
        reason = (
            "at these temperatures"
            if np.isnan(table["energy"]).all() or name not in ("entropy", "free_energy")
            else "without a normalisation"
        )
        raise InputError(f"show: {subject.label} gives no {name} {reason}")
    for curve in curves:
        label = literal(curve.removeprefix(name)) or subject.label
        band(axes, table["temperature"], table[curve], table[f"{curve}_error"], label)
    if name not in names:
        axes.legend(fontsize=6, frameon=False, ncols=1 + len(curves) // 9)
    label = LABELS.get(array_of(name)) or titled(array_of(name))
    label += literal(name.removeprefix(array_of(name)).replace("[", " [", 1))
    axes.locator_params(axis="x", nbins=6)
    axes.set(
        xlabel=subject.labelled("Temperature $T$", "K"),
        ylabel=subject.per_site(label, UNITS.get(name, "")),
    )
