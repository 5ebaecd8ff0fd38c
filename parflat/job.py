"""The validated description of a run. `None` stands for a default that is chosen at the start."""

import datetime
import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

MAX_SITES = 2**26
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


class Model(Table):
    name: Annotated[Literal["ising", "potts"], Word]
    shape: Annotated[
        tuple[Count, ...], BeforeValidator(_as_list), Field(min_length=1, max_length=8)
    ]
    q: Annotated[Whole, Field(ge=2, le=255)] | None = None
    J: Annotated[Real, Field(ge=-1e100, le=1e100)] = 1.0
    boundary: Annotated[tuple[Boundary, ...], BeforeValidator(_as_list)] = ("periodic",)

    @model_validator(mode="after")
    def _check(self) -> Self:
        sites = math.prod(self.shape)
        if not 2 <= sites <= MAX_SITES:
            raise ValueError(f"shape: has {sites:,} sites; choose from 2 to {MAX_SITES:,}")
        if self.name == "potts" and self.q is None:
            raise ValueError("q: is needed for the Potts model; add, say, q = 3")
        if self.name != "potts" and self.q is not None:
            raise ValueError('q: belongs to the Potts model; remove it or set name = "potts"')
        if self.J == 0:
            raise ValueError("J: 0 leaves a single energy; use 1, or -1 for an antiferromagnet")
        if len(self.boundary) not in (1, len(self.shape)):
            raise ValueError(f"boundary: needs one word, or {len(self.shape)} for the axes")
        return self


class Energy(Table):
    min: Real | None = None
    max: Real | None = None
    margin: Annotated[Real, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min: must be below energy.max, which is {self.max:g}")
        return self


class Method(Table):
    name: Annotated[Literal["wang-landau", "cmc"], Word] = "wang-landau"
    schedule: Annotated[Literal["1/t", "halving"], Word] | None = None
    flatness: Annotated[Positive, Field(lt=1)] | None = None
    kappa: Positive | None = None
    batch: Annotated[Count, Field(le=10**7)] | None = None
    frequencies: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    lanes: Count = 64
    site_order: Annotated[Literal["sweep", "random"], Word] | None = None
    seed_weights: bool | None = None

    @field_validator("lanes")
    @classmethod
    def _check_lanes(cls, lanes: int) -> int:
        if lanes.bit_count() != 1 or lanes > 128:
            raise ValueError("needs a power of two from 1 to 128")
        return lanes

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners = {"wang-landau": ("schedule", "flatness"), "cmc": ("kappa", "batch", "frequencies")}
        for owner, keys in owners.items():
            for key in keys:
                if owner != self.name and getattr(self, key) is not None:
                    raise ValueError(f'{key}: belongs to name = "{owner}"; remove it or set that')
        if self.flatness is not None and self.schedule != "halving":
            raise ValueError('flatness: 1/t needs none; remove it or set schedule = "halving"')
        if self.batch is not None and self.batch % self.lanes:
            raise ValueError(
                f"batch: a sweep samples all {self.lanes} lanes; "
                f"use a multiple of {self.lanes}, or set lanes = 1"
            )
        return self

    def with_defaults(self) -> Self:
        """The same method, with the defaults that depend on its other keys written out."""
        order = self.site_order or ("random" if self.lanes == 1 else "sweep")
        textbook = self.lanes == 1 and order == "random"
        defaults: dict[str, Any] = {"site_order": order, "seed_weights": not textbook}
        if self.name == "cmc":
            defaults |= {"frequencies": (1.0,), "batch": 10 if textbook else None}
        else:
            defaults |= {"schedule": "1/t", "flatness": 0.8 if self.schedule == "halving" else None}
        return self.model_copy(update=defaults | self.model_dump(exclude_none=True))


class Parallel(Table):
    windows: Count | None = None
    walkers_per_window: Count | None = None
    overlap: Annotated[Positive, Field(le=0.9)] = 0.5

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
    output: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")] | None = None
    model: Model
    energy: Energy = Energy()
    method: Method = Method()
    parallel: Parallel = Parallel()
    stop: Stop = Stop()
    checkpoint: Checkpoint = Checkpoint()

    def physics(self) -> dict[str, Any]:
        """Every setting that shapes the walk, by its dotted key."""
        settings: dict[str, Any] = {"seed": self.seed}
        for table in ("model", "energy", "method", "parallel"):
            values = getattr(self, table).model_dump(mode="json")
            settings |= {f"{table}.{key}": value for key, value in values.items()}
        return settings
