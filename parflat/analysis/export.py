"""A run's ln g and observables, level by level, as a table."""

from parflat.analysis.measured import Table
from parflat.result import Result


def levels(result: Result) -> Table:
    """Totals, as stored. The edges are those along the first axis."""
    estimate, order = result.estimate, result.job.order.name
    table = Table(energy=estimate.energy)
    if result.job.order.is_alone:  # so the energy is a mean, not a label
        table["energy_error"] = result.observables["energy"].error
    if order:
        table[order] = estimate.order
    table |= {"ln_g": estimate.ln_g, "ln_g_error": estimate.ln_g_error}
    if "energy" in result.observables:  # only the general kernel has bins
        edges = {"bin_low": estimate.bin_low, "bin_high": estimate.bin_high}
        table |= {name: edge.reshape(len(edge), -1)[:, 0] for name, edge in edges.items()}
    for name, observable in result.observables.items():
        if name not in ("energy", order):
            column = f"mean_{name}" if name in table else name
            table |= {column: observable.mean, f"{column}_error": observable.error}
    return table
