"""The validated description of a run. `None` stands for a default that is chosen at the start."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from parflat.keys import Count, Listed, Positive, Real, Seconds, Strength, Table, Text, Whole, Word
from parflat.models.base import Walk
from parflat.models.registry import AnyModel

MAX_WALKERS = 2**16
DEFAULT_ERROR = 0.01


class Bins(Table):
    """The range along one axis, and its division."""

    min: Strength | None = None
    max: Strength | None = None
    margin: Annotated[Real, Field(ge=0)] | None = None
    width: Positive | None = None
    count: Annotated[Whole, Field(ge=2)] | None = None
    edges: Annotated[tuple[Strength, ...], Listed, Field(min_length=1)] | None = None

    @property
    def is_binned(self) -> bool:
        return bool(self.width or self.count or self.edges)

    @model_validator(mode="after")
    def _check_bins(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min: must be below max, which is {self.max:g}")
        if len(ways := [key for key in self.given() if key in ("width", "count", "edges")]) > 1:
            raise ValueError(f"{ways[1]}: {ways[0]} already sets the bins; remove one of them")
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("edges: must rise")
        return self


class Energy(Bins):
    lowest_temperature: Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lowest_temperature is not None and (self.min is not None or self.edges):
            raise ValueError("lowest_temperature: min or edges already set the lower end")
        return self


class Order(Bins):
    """An observable to walk in, in place of the energy or jointly with it."""

    name: Text | None = None
    joint: bool = False

    @property
    def is_alone(self) -> bool:
        """The walk is not in the energy."""
        return bool(self.name and not self.joint)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.given() and self.name is None:
            raise ValueError('name: is missing; name an observable, such as "magnetisation"')
        if self.joint and (self.min is not None or self.max is not None):
            raise ValueError(
                "joint: a joint walk is restricted in energy alone; remove min and max"
            )
        return self


_METHOD_KEYS = {
    "wang-landau": ("schedule", "flatness", "stage_length", "stage_growth"),
    "cmc": ("kappa", "batch", "frequencies"),
    "multicanonical": ("prior_count", "stage_length", "stage_growth"),
}


class Method(Table):
    name: Annotated[Literal["wang-landau", "cmc", "multicanonical"], Word] = "wang-landau"
    as_published: bool = False
    schedule: Annotated[Literal["1/t", "halving", "stages"], Word] | None = None
    flatness: Annotated[Positive, Field(lt=1)] | None = None
    stage_length: Annotated[Count, Field(le=10**18)] | None = None
    stage_growth: Annotated[Real, Field(ge=1, le=100)] | None = None
    kappa: Positive | None = None
    batch: Annotated[Count, Field(le=10**7)] | None = None
    frequencies: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    prior_count: Positive | None = None
    lanes: Count | None = None
    site_order: Annotated[Literal["sweep", "random"], Word] | None = None
    seed_weights: bool | None = None
    effort: Annotated[Literal["measured", "even"], Word] | None = None
    tempering: bool | None = None

    @field_validator("lanes")
    @classmethod
    def _check_lanes(cls, lanes: int | None) -> int | None:
        if lanes is not None and (lanes.bit_count() != 1 or lanes > 128):
            raise ValueError("needs a power of two from 1 to 128")
        return lanes

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in self.given():
            owners = [name for name, keys in _METHOD_KEYS.items() if key in keys]
            if owners and self.name not in owners:
                raise ValueError(f'{key}: belongs to name = "{owners[0]}"; remove it or set that')
            schedule = {"flatness": "halving", "stage": "stages"}.get(key.partition("_")[0])
            if schedule and self.name == "wang-landau" and self.schedule != schedule:
                raise ValueError(
                    f'{key}: belongs to schedule = "{schedule}"; remove it or set that'
                )
        if self.effort == "measured" and self.needs_flatness:
            raise ValueError("effort: this method aims at a flat histogram; remove the key")
        additions = {"seed_weights": True, "effort": "measured", "tempering": True}
        for key, value in additions.items():
            if self.as_published and getattr(self, key) == value:
                raise ValueError(f"{key}: is no part of the method as published; remove it")
        if self.tempering and self.site_order == "random":
            raise ValueError('tempering: needs site_order = "sweep"; remove one of them')
        return self

    @property
    def needs_flatness(self) -> bool:
        return self.name == "multicanonical" or self.schedule in ("halving", "stages")


class Parallel(Table):
    windows: Count | None = None
    walkers_per_window: Count | None = None
    overlap: Annotated[Positive, Field(le=0.9)] = 0.5
    balance: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.windows or 1) * (self.walkers_per_window or 1) > MAX_WALKERS:
            key = "windows" if (self.windows or 1) > MAX_WALKERS else "walkers_per_window"
            raise ValueError(f"{key}: makes more than {MAX_WALKERS:,} walkers; use fewer")
        return self


class Stop(Table):
    error: Positive | None = None
    steps: Annotated[Real, Field(ge=1)] | None = None
    walltime: Seconds | None = None

    @property
    def target_error(self) -> float | None:
        return DEFAULT_ERROR if self.error is None and self.steps is None else self.error


class Checkpoint(Table):
    interval: Seconds | None = None


class Job(Table):
    seed: Annotated[Whole, Field(ge=0)] | None = None
    output: Text | None = None
    model: AnyModel
    energy: Energy = Energy()
    order: Order = Order()
    method: Method = Method()
    parallel: Parallel = Parallel()
    stop: Stop = Stop()
    checkpoint: Checkpoint = Checkpoint()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.order.is_alone and (keys := self.energy.given()):
            raise ValueError(
                f"energy.{keys[0]}: the walk is in [order]; remove it or set order.joint"
            )
        if self.order.joint and self.method.effort == "measured":
            raise ValueError("method.effort: a joint walk is always even; remove the key")
        return self

    def suited(self) -> Job:
        """With the defaults that its model and its walk give each other. Raises `ValueError`."""
        order, energy = self.order, self.energy
        model, coldest = self.model.suited(Walk(order.name, order.max, order.is_alone))
        is_set = {"min", "edges", "lowest_temperature"} & {*energy.given()}
        if coldest and not (order.is_alone or is_set):
            energy = energy.model_copy(update={"lowest_temperature": coldest / model.k_B})
        return self.model_copy(update={"model": model, "energy": energy})

    @property
    def coldest(self) -> float | None:
        """`energy.lowest_temperature` as an energy, which is how the kernels know temperatures."""
        temperature = self.energy.lowest_temperature
        return temperature and self.model.k_B * temperature

    def physics(self) -> dict[str, Any]:
        """Every setting that shapes the walk, by its dotted key. Files count by content instead."""
        settings: dict[str, Any] = {"seed": self.seed}
        for table in ("model", "energy", "order", "method", "parallel"):
            values = getattr(self, table).model_dump(mode="json", exclude=set(self.model.FILES))
            settings |= {f"{table}.{key}": value for key, value in values.items()}
        return settings
