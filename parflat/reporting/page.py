"""One HTML page on a run, which needs no other file and runs no script."""

import base64
import io
import json
from collections.abc import Iterator, Sequence
from html import escape
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from parflat import __version__
from parflat.analysis.entries import array_of
from parflat.analysis.estimates import Transitions, transitions
from parflat.analysis.scan import default_temperatures
from parflat.analysis.sources import Options, Run, merge
from parflat.analysis.tables import analyze, checked_temperatures
from parflat.analysis.tmes import window_tmes
from parflat.errors import InputError
from parflat.estimator.averages import rms
from parflat.exact import known_ln_g
from parflat.formatting import html_table, readable
from parflat.reporting.advice import advice, move_table, window_table
from parflat.reporting.plot import draw
from parflat.reporting.subject import Subject
from parflat.reporting.wording import headline, verdict
from parflat.result import Result

MOST_ROWS = 200
_STYLE = """
.parflat { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
  max-width: 66rem; margin: auto; padding: 0 1rem 2rem }
.parflat h2 { margin-top: 2rem; border-bottom: 1px solid #ddd }
.parflat .verdict { padding: .2rem 1rem; border-left: .5rem solid #D55E00; background: #fdf0e6 }
.parflat .converged { border-color: #009E73; background: #e8f6f1 }
.parflat .verdict p { margin: .4rem 0 }
.parflat .verdict p:first-child { font-weight: bold; font-size: 1.15rem }
.parflat img { width: 21.5rem; max-width: 100% }
.parflat .wide { overflow: auto; max-height: 36rem; margin: 1rem 0 }
.parflat table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem }
.parflat td, .parflat th { padding: .15rem .7rem; text-align: right; white-space: nowrap }
.parflat th { border-bottom: 1px solid #888 }
.parflat tbody tr:nth-child(even) { background: #f5f5f5 }
"""


class Page(str):
    """HTML, which a notebook shows as such."""

    def _repr_html_(self) -> str:
        return str(self)


def _text(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def _wide(table: str) -> str:
    return f'<div class="wide">{table}</div>'


def _pictures(subject: Subject, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        svg = io.BytesIO()
        draw([subject], [name], 1).savefig(svg, format="svg", dpi=200, metadata={"Date": None})
        data = base64.b64encode(svg.getvalue()).decode()
        yield f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{data}">'


def _verdict(result: Result) -> Iterator[str]:
    yield f'<div class="verdict{" converged" * result.converged}">'
    yield from map(_text, verdict(result))
    if result.converged and (exact := known_ln_g(result)) is not None:
        yield _text(f"RMS error against exact counts: {rms(result.ln_g - exact):.2g}")
    yield _text(advice(result)) + "</div>"


def _thermodynamics(subject: Subject) -> Iterator[str]:
    found, table = subject.density, subject.table
    meanings = found.meanings.items()
    vanishing = [n for n, m in meanings if m.is_symmetric and m.moment == "value" and not m.field]
    hidden = vanishing + found.higher_moments
    names = [
        name
        for name in table
        if f"{name}_error" in table and not np.isnan(table[name]).all() and name not in hidden
    ]
    k_B = f"{found.k_B:.6g}" + f" {found.unit}/K" * bool(found.unit)
    yield _text(
        f"Per site, with N = {found.sites:,} and k_B = {k_B}. Bands are one standard "
        "error, and often thinner than the line. Curves end where P(E|T) leaves the range."
    )
    if not found.normalised:
        yield _text("ln g has no normalisation, so there is no entropy or free energy.")
    yield from _pictures(subject, [*dict.fromkeys(map(array_of, names)), "beta", "distribution"])
    given = default_temperatures(found) if subject.given is None else subject.given
    values = checked_temperatures(given)
    rows = readable(analyze(found, values[:: -(-len(values) // MOST_ROWS)]))
    numbers = _wide(html_table({name: rows[name] for name in ("temperature", *names)}))
    yield f"<details><summary>As numbers</summary>{numbers}</details><h2>Transitions</h2>"
    yield from _transitions(transitions(found))


def _order_walk(subject: Subject) -> Iterator[str]:
    yield _text(f"{subject.walk.convention[0].upper()}{subject.walk.convention[1:]}.")
    yield from _pictures(subject, ["profile", "isotherm"])
    yield "<h2>Transitions</h2>"
    yield from _transitions(transitions(subject.walk))


def _transitions(found: Transitions) -> Iterator[str]:
    estimates, refusal, unsearched = found
    if estimates:
        yield _wide(
            html_table(
                {
                    "quantity": [n.replace("_", " ") for n in estimates],
                    "value": list(estimates.values()),
                }
            )
        )
    yield from (_text(f"{gap}.") for gap in unsearched)
    yield _text(refusal and f"{refusal}.")


def _sections(subject: Subject, runs: int) -> Iterator[str]:
    result = subject.run
    yield f"<h1>{escape(result.model.title)}</h1>"
    yield from _verdict(result)
    yield _text(headline(result).replace("\n", ": ") + ".")
    if runs > 1:
        yield _text(f"{runs} runs are merged. The windows and the history are those of the first.")
    yield f"<h2>Density of states{'' if result.converged else ' (provisional)'}</h2>"
    yield from _pictures(subject, ["ln_g", "error"] if len(result.estimate.level) else [])
    yield "<h2>Windows and exchange</h2>"
    yield from _pictures(subject, ["windows", "exchange"][: len(result.windows.low)])
    yield _wide(html_table({**window_table(result), **window_tmes(result).columns()}))
    if moves := move_table(result):
        yield _wide(html_table(moves))
    if result.job.model.beads(result.best.state) is not None:
        yield "<h2>Lowest state</h2>"
        yield from _pictures(subject, ["structure"])
    yield "<h2>Error against time</h2>"
    yield from _pictures(subject, ["history"])
    yield "<h2>Thermodynamics</h2>"
    if not (result.converged or subject.options.get("provisional")):
        yield _text("None is shown, as the run has not converged.")
    else:
        try:
            is_walk = result.job.order.is_alone and subject.given is None
            yield from list((_order_walk if is_walk else _thermodynamics)(subject))
        except InputError as error:
            if subject.given is not None or subject.options.get("field"):
                raise
            yield _text(f"None: {error}.")
    job = json.dumps(result.job.model_dump(mode="json", exclude_defaults=True), indent=2)
    yield f"<h2>Job</h2><details><summary>Settings</summary><pre>{escape(job)}</pre></details>"
    yield _text(f"Written by parflat {__version__}.")


def report(
    runs: Run | Sequence[Run], temperatures: ArrayLike | None = None, **options: Unpack[Options]
) -> Page:
    """The page on a run, finished or not, or on several of one job."""
    runs = runs if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
    result = merge(runs)
    body = "\n".join(_sections(Subject(result, options, temperatures), len(runs)))
    return Page(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(result.model.title)}</title><style>{_STYLE}</style></head>\n"
        f'<body><main class="parflat">\n{body}\n</main></body></html>\n'
    )
