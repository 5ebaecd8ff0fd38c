"""The validated description of a run. `None` stands for a default that is chosen at the start."""

import datetime
import math
import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

MAX_SITES = 2**24
MAX_WALKERS = 2**16
DEFAULT_ERROR = 0.01


def _word(value: Any) -> Any:
    return re.sub("[ _–]", "-", value.strip().lower()) if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("needs a number")
    return value


def parse_duration(value: Any) -> Any:
    """Seconds, from a number, "90s", "15m", "2h", "7d", "HH:MM:SS" or "D-HH:MM:SS"."""
    if not isinstance(value, str | datetime.time):
        return _not_boolean(value)
    text = str(value).strip().lower()
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d?):(\d\d?(?:\.\d+)?)", text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", text):
        return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2][0]]
    raise ValueError('needs "HH:MM:SS", "D-HH:MM:SS" or a number with a unit, such as "90m"')


Word = BeforeValidator(_word)
Real = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Count = Annotated[Whole, Field(ge=1)]
Seconds = Annotated[float, BeforeValidator(parse_duration), Field(gt=0, allow_inf_nan=False)]
Strength = Annotated[Real, Field(ge=-1e100, le=1e100)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Listed = BeforeValidator(_as_list)
Boundary = Annotated[Literal["periodic", "open"], Word]


class Table(BaseModel):
    """One table of the job file. Keys are matched without regard to letter case."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        names = {name.lower(): name for name in cls.model_fields}
        folded = {names.get(str(key).lower(), key): value for key, value in table.items()}
        if len(folded) < len(table):
            raise ValueError("has a key twice, in different letter case; remove one")
        return folded

    def given(self) -> list[str]:
        """The keys that differ from their defaults."""
        fields = type(self).model_fields
        return [name for name, field in fields.items() if getattr(self, name) != field.default]


_ON_LATTICE = ("shape", "lattice", "boundary")
_SPINS = (*_ON_LATTICE, "couplings", "J")
# The keys that each model needs, and those that it may have.
_MODEL_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "ising": ((), (*_SPINS, "h")),
    "potts": (("q",), _SPINS),
    "blume-capel": ((), (*_SPINS, "h", "D")),
    "xy": ((), (*_SPINS, "h")),
    "heisenberg": ((), (*_SPINS, "h")),
    "alloy": (("shape", "composition", "interactions"), _ON_LATTICE),
    "table": (("weights",), ()),
    "mixture": (("weights", "means"), ("widths",)),
    "custom": ((), ("file", "parameters")),
}
_DIMENSIONS = {"triangular": 2, "honeycomb": 2, "bcc": 3, "fcc": 3}


def _cubic(value: Any) -> Any:
    return "cubic" if _word(value) in ("chain", "square", "hypercubic") else _word(value)


class Model(Table):
    name: Annotated[
        Literal[
            "ising",
            "potts",
            "blume-capel",
            "xy",
            "heisenberg",
            "alloy",
            "table",
            "mixture",
            "custom",
        ],
        Word,
    ] = "custom"
    file: Text | None = None
    parameters: dict[str, JsonValue] = {}
    shape: Annotated[tuple[Count, ...], Listed, Field(min_length=1, max_length=8)] | None = None
    lattice: Annotated[
        Literal["cubic", "triangular", "honeycomb", "bcc", "fcc"], BeforeValidator(_cubic)
    ] = "cubic"
    boundary: Annotated[tuple[Boundary, ...], Listed] = ("periodic",)
    couplings: Text | None = None
    q: Annotated[Whole, Field(ge=2, le=255)] | None = None
    J: Strength = 1.0
    h: Strength = 0.0
    D: Strength = 0.0
    composition: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=255)] | None = None
    interactions: (
        Annotated[tuple[tuple[tuple[Strength, ...], ...], ...], Field(min_length=1, max_length=8)]
        | None
    ) = None
    weights: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    means: tuple[Annotated[tuple[Strength, ...], Listed, Field(min_length=1)], ...] | None = None
    widths: Annotated[tuple[Positive, ...], Listed] = (1.0,)
    temperature: Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed, allowed = _MODEL_KEYS[self.name]
        for key in self.given():
            if key not in ("name", "temperature", *needed, *allowed):
                owners = [name for name, keys in _MODEL_KEYS.items() if key in keys[0] + keys[1]]
                raise ValueError(f"{key}: needs name = {' or '.join(map(repr, owners))}")
        for key in needed:
            if getattr(self, key) is None:
                raise ValueError(f"{key}: is needed for name = {self.name!r}")
        if "couplings" in allowed and self.couplings is None and self.shape is None:
            raise ValueError("shape: is missing; add, say, shape = [32, 32], or a couplings file")
        if self.couplings is not None and (extra := set(_ON_LATTICE) & set(self.given())):
            raise ValueError(f"{min(extra)}: the couplings file already gives the graph; remove it")
        if self.J == 0:
            raise ValueError("J: 0 leaves no bonds; use 1, or -1 for an antiferromagnet")
        if self.shape is not None:
            self._check_lattice(self.shape)
        self._check_arrays()
        return self

    def _check_lattice(self, shape: tuple[int, ...]) -> None:
        if not 2 <= (cells := math.prod(shape)) <= MAX_SITES:
            raise ValueError(f"shape: has {cells:,} cells; choose from 2 to {MAX_SITES:,}")
        if len(shape) != (dimensions := _DIMENSIONS.get(self.lattice, len(shape))):
            raise ValueError(f"shape: the {self.lattice} lattice needs {dimensions} sides")
        if len(self.boundary) not in (1, len(shape)):
            raise ValueError(f"boundary: needs one word, or {len(shape)} for the axes")

    def _check_arrays(self) -> None:
        species = len(self.composition or ())
        for shell in self.interactions or ():
            if {len(shell), *map(len, shell)} != {species} or shell != tuple(
                zip(*shell, strict=True)
            ):
                raise ValueError(
                    f"interactions: needs a symmetric {species}×{species} matrix per shell"
                )
        if self.means is not None:
            components = len(self.weights or ())
            if len(self.means) != components or len(set(map(len, self.means))) != 1:
                raise ValueError(f"means: needs {components} points of equal dimension")
            if len(self.widths) not in (1, components):
                raise ValueError(f"widths: needs one number, or {components}")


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
        if self.tempering and self.site_order == "random":
            raise ValueError('tempering: needs site_order = "sweep"; remove one of them')
        return self

    @property
    def needs_flatness(self) -> bool:
        return self.name == "multicanonical" or self.schedule in ("halving", "stages")

    def with_defaults(self, is_vector: bool, is_joint: bool = False) -> Self:
        """The same method, with the defaults that depend on the kernel and on other keys."""
        as_published = self.needs_flatness or self.lanes == 1
        as_published |= bool(self.frequencies or self.kappa or self.batch)
        seeded = self.schedule != "stages" if is_vector else not as_published
        seeded = seeded if self.seed_weights is None else self.seed_weights
        defaults: dict[str, Any] = {
            "lanes": 64 if is_vector else 8,
            "site_order": "sweep" if is_vector else "random",
            "seed_weights": seeded,
            "effort": "even" if as_published or is_joint else "measured",
            "tempering": is_vector and seeded and self.site_order != "random",
        }
        if self.name == "cmc":
            defaults |= {"frequencies": (1.0,), "batch": None if is_vector else 10}
        elif self.name == "multicanonical":
            defaults |= {"prior_count": 0.1, "stage_growth": 1.2}
        else:
            by_schedule = {"halving": {"flatness": 0.8}, "stages": {"stage_growth": 2.0}}
            defaults |= {"schedule": "1/t", **by_schedule.get(self.schedule or "", {})}
        return self.model_copy(update=defaults | self.model_dump(exclude_none=True))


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
    model: Model
    energy: Energy = Energy()
    order: Order = Order()
    method: Method = Method()
    parallel: Parallel = Parallel()
    stop: Stop = Stop()
    checkpoint: Checkpoint = Checkpoint()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.order.name and not self.order.joint and (keys := self.energy.given()):
            raise ValueError(
                f"energy.{keys[0]}: the walk is in [order]; remove it or set order.joint"
            )
        if self.order.joint and self.method.effort == "measured":
            raise ValueError("method.effort: a joint walk is always even; remove the key")
        return self

    def physics(self) -> dict[str, Any]:
        """Every setting that shapes the walk, by its dotted key. Files count by content instead."""
        settings: dict[str, Any] = {"seed": self.seed}
        for table in ("model", "energy", "order", "method", "parallel"):
            values = getattr(self, table).model_dump(mode="json", exclude={"file", "couplings"})
            settings |= {f"{table}.{key}": value for key, value in values.items()}
        return settings
