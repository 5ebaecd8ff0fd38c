"""What one curve of a figure shows, computed when first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parflat.analysis.density import Density
from parflat.analysis.measured import Table
from parflat.analysis.merge import differences
from parflat.analysis.order_walks import OrderWalk, order_walk
from parflat.analysis.scan import default_temperatures, scan
from parflat.analysis.sources import Options, Source, as_result, density, merge
from parflat.analysis.tables import analyze, checked_temperatures
from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.reporting.figures import in_units, literal
from parflat.result import Result

MOST_POINTS = 1500  # of a curve; more only make a vector file large


@dataclass
class Subject:
    source: Source
    options: Options
    given: ArrayLike | None  # temperatures

    @property
    def result(self) -> Result | None:
        return self.source if isinstance(self.source, Result) else None

    @property
    def run(self) -> Result:
        if self.result is None:
            raise InputError(f"{self.label} is no parflat run, so it has no errors or windows")
        return self.result

    @cached_property
    def density(self) -> Density:
        return density(self.source, **self.options)

    @cached_property
    def walk(self) -> OrderWalk:
        if (walk := order_walk(self.source, **self.options)) is None:
            raise InputError(f"show: {self.label} is no walk in an order parameter alone")
        return walk

    @property
    def label(self) -> str:
        return literal(self.result.model.title if self.result else self.density.label)

    @cached_property
    def temperatures(self) -> Floats:
        """Those given, or the default range, filled in wherever the curves change fast."""
        given = default_temperatures(self.density) if self.given is None else self.given
        values, fine = checked_temperatures(given), scan(self.density, 0.2)
        low, high = values.min(), values.max()
        return np.unique(np.r_[np.linspace(low, high, 200), fine[(low < fine) & (fine < high)]])

    @cached_property
    def table(self) -> Table:
        return analyze(self.density, self.temperatures)

    @property
    def _order(self) -> str | None:
        order = self.run.job.order
        return None if order.joint else order.name

    @property
    def positions(self) -> Floats:
        """Of the run's levels, along the axis that its windows divide."""
        return self.run.estimate.order if self._order else self.run.estimate.energy

    @property
    def axis_label(self) -> str:
        return titled(self._order) if self._order else self.labelled("Energy $E$")

    @property
    def unit(self) -> str:
        """Of energy. A run may have no density yet."""
        if self.result is None or "density" in vars(self):
            return self.density.unit
        return self.result.job.model.unit or ""

    def labelled(self, label: str, pattern: str = "{}") -> str:
        return in_units(label, pattern, self.unit)

    def per_site(self, label: str, pattern: str = "{}") -> str:
        return self.labelled(label if self.density.sites > 1 else label.replace("/N", ""), pattern)


def subjects(
    sources: Source | Sequence[Source], given: ArrayLike | None, options: Options
) -> list[Subject]:
    """One for each job among the runs, and for each other source."""
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    jobs: list[list[Result]] = []
    others = []
    for source in cast(Sequence[Source], sources if several else [sources]):
        if result := as_result(source):
            if alike := next((runs for runs in jobs if not differences(runs[0], result)), None):
                alike.append(result)
            else:
                jobs.append([result])
        else:
            others.append(source)
    runs = sorted(map(merge, jobs), key=lambda result: result.model.sites)
    return [Subject(source, options, given) for source in (*runs, *others)]


def titled(name: str) -> str:
    words = name.replace("_", " ")
    return literal(words.capitalize() if words.islower() and len(words) > 2 else words)


def thinned(length: int) -> Ints:
    return np.unique(np.linspace(0, length - 1, min(length, MOST_POINTS)).astype(int))


def band(axes: Axes, x: Floats, y: Floats, error: Floats, label: str) -> None:
    """A curve with a band of one standard error."""
    kept = thinned(len(x))
    x, y, error = x[kept], y[kept], error[kept]
    (line,) = axes.plot(x, y, linewidth=1.1, label=label)
    axes.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.3, linewidth=0)
