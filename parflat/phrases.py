"""Jobs and numbers, written for people."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parflat.job import Job
    from parflat.result import Result

_NAMES = {"xy": "XY", "cmc": "CMC", "multicanonical": "multicanonical"}
ANCHORS = {
    "total": "normalised to the total number of states",
    "unit-sum": "normalised to a sum of 1",
    "ground-state": "anchored at the known count of ground states",
    "lowest-level": "relative to its lowest level",
}


def model_name(job: "Job") -> str:
    model = job.model
    name = Path(model.file).name if model.file else _NAMES.get(model.name)
    traits = [f"{name or model.name.title()} {'×'.join(map(str, model.shape or ()))}".strip()]
    traits += [Path(model.couplings).name] if model.couplings else []
    shown = [key for key in model.given() if key in ("q", "J", "h", "D", "temperature")]
    traits += [f"{key} = {getattr(model, key):g}" for key in shown]
    traits += [model.lattice] if model.lattice != "cubic" else []
    traits += ["/".join(model.boundary)] if "open" in model.boundary else []
    return ", ".join(traits)


def headline(job: "Job", ranks: int) -> str:
    method, parallel, traits = job.method, job.parallel, [model_name(job)]
    traits += [f"in {'energy and ' * job.order.joint}{job.order.name}"] if job.order.name else []
    traits.append(_NAMES.get(method.name) or f"Wang-Landau ({method.schedule})")
    walkers = counted(parallel.walkers_per_window or 1, "walker")
    return (
        f"{', '.join(traits)}: {counted(parallel.windows or 1, 'window')} × {walkers} × "
        f"{counted(method.lanes or 1, 'lane')} on {counted(ranks, 'rank')}, seed {job.seed}"
    )


def verdict(result: "Result") -> list[str]:
    """Whether the run is a result, with its error or with the reasons why not."""
    estimate = result.estimate
    effort = f"{result.steps:.3g} steps in {duration(result.seconds)} of sampling."
    if result.converged:
        levels = counted(len(estimate.energy), "level")
        return [
            f"Converged: ln g of {levels}, {ANCHORS[estimate.anchor]}.",
            effort,
            f"RMS standard error:             {estimate.error:.2g}",
        ]
    first = (
        "NOT CONVERGED: this run is no result." if result.status == "complete" else "No result yet."
    )
    return [first, *(f"  - {problem}" for problem in estimate.problems.splitlines()), effort]


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def with_error(value: float, error: float) -> str:
    """As physicists write it: 2.2692(13). A dash stands for no value."""
    if math.isnan(value):
        return "-"
    if not 1e-12 * abs(value) < error < math.inf:
        return f"{value + 0.0:.8g}"
    last = math.floor(math.log10(error * 1.006)) - 1  # the place of the error's second digit
    digits = round(error / 10.0 ** (last // 2) / 10.0 ** (last - last // 2))
    if -12 <= last <= 0 and max(abs(value), error) > 1e-5:
        return f"{value:.{-last}f}({digits})"
    mantissa, exponent = f"{max(abs(value), error):.15e}".split("e")
    scaled = value / max(abs(value), error) * float(mantissa)
    return f"{scaled:.{int(exponent) - last}f}({digits})e{exponent}"


def readable(columns: Mapping[str, Any]) -> dict[str, list[str]]:
    """Columns of numbers as text, each joined with its `_error` column."""
    errors = {name: columns.get(f"{name}_error", repeat(0.0)) for name in columns}
    return {
        name: [
            x if isinstance(x, str) else with_error(x, e)
            for x, e in zip(values, errors[name], strict=False)
        ]
        for name, values in columns.items()
        if not (name.endswith("_error") and name.removesuffix("_error") in columns)
    }


def html_table(columns: Mapping[str, Sequence[Any]]) -> str:
    def row(tag: str, cells: Iterable[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in zip(*columns.values(), strict=True))
    return f"<table><thead>{row('th', columns)}</thead><tbody>{body}</tbody></table>"
