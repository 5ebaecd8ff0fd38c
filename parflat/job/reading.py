"""Reading a job, and saying in one line what is wrong with it."""

import copy
import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from parflat.errors import InputError
from parflat.job.schema import Job
from parflat.keys import Table
from parflat.models.registry import MODELS, owners

JobSource = Job | Mapping[str, Any] | str | os.PathLike[str]

MAX_BYTES = 2**20
# Keys that other codes and the papers use, where spelling alone suggests nothing.
_SYNONYMS = {
    "l": "model.shape",
    "size": "model.shape",
    "coupling": "model.J",
    "periodic": "model.boundary",
    "pi": "method.frequencies",
    "range": "energy",
    "bins": "energy",
    "field": "model.h",
    "time": "stop.walltime",
    "walkers": "parallel.walkers_per_window",
}


def read_job(source: JobSource, overrides: Mapping[str, Any] | None = None) -> Job:
    """The job in a TOML file or a mapping, with `overrides` such as `{"stop.steps": 1e9}`."""
    if isinstance(source, Job):
        source = source.model_dump(exclude_unset=True)
    path = None if isinstance(source, Mapping) else Path(source)
    tables = copy.deepcopy(dict(source)) if isinstance(source, Mapping) else _parse(Path(source))
    for key, value in (overrides or {}).items():
        _override(tables, key, value)
    try:
        job = Job.model_validate(tables).suited()
    except ValidationError as error:
        # A misspelt key also makes the right one go missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(first)}" if path else _explain(first)) from None
    except ValueError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from None
    folder = path.parent if path else Path()
    files = {
        key: str((folder / Path(name).expanduser()).resolve())
        for key in job.model.FILES
        if (name := getattr(job.model, key))
    }
    output = job.output or (f"{path.stem}.h5" if path else None)
    return job.model_copy(update={"model": job.model.model_copy(update=files), "output": output})


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, so it is no job file")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the job file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the job file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}{_odd_character(text, str(error))}. Write each "
            'line as key = value, with words in straight quotes ("ising"), a point in decimals '
            "and # before comments"
        ) from None


def _odd_character(text: str, error: str) -> str:
    """Text copied from a page may hold characters that only look right."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not character.isascii():
            return f", where it has a {unicodedata.name(character, 'strange character').lower()}"
    return ""


def _override(tables: dict[str, Any], dotted: str, value: Any) -> None:
    head, _, rest = dotted.partition(".")
    head = next((key for key in tables if key.lower() == head.lower()), head)
    if not rest:
        tables[head] = value
    elif isinstance(tables.setdefault(head, {}), dict):
        _override(tables[head], rest, value)
    else:
        raise InputError(f"cannot set {dotted}: {head} is a value, not a table")


def known_keys() -> list[str]:
    keys = list(Job.model_fields)
    for name, field in Job.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Table):
            keys += [f"{name}.{key}" for key in field.annotation.model_fields]
    return keys + list(
        {f"model.{key}": 0 for model in MODELS.values() for key in model.model_fields}
    )


def _suggest(dotted: str) -> str:
    table, _, name = dotted.rpartition(".")
    known = known_keys()
    siblings = [key for key in known if key.rpartition(".")[0] == table]
    by_name = {key.rpartition(".")[2].lower(): key for key in known + siblings}
    meanings = _SYNONYMS | by_name
    if close := difflib.get_close_matches(name.lower(), meanings, n=1, cutoff=0.7):
        key = meanings[close[0]]
        home = key.rpartition(".")[0]
        place = f"under [{home}]" if home else "above the first table"
        return f"did you mean {key}?" if home == table else f"did you mean {key}, {place}?"
    return "the keys here are " + ", ".join(key.rpartition(".")[2] for key in siblings)


def _explain(problem: ErrorDetails) -> str:
    place = [part for part in problem["loc"] if isinstance(part, str)]
    model = place.pop(1) if place[:1] == ["model"] and len(place) > 1 else None
    key, value = ".".join(place), problem["input"]
    reason = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "extra_forbidden" if model and (others := owners(place[-1])):
            return f"{key}: needs name = {' or '.join(repr(name) for name in others)}"
        case "extra_forbidden":
            return f"{key}: unknown key; {_suggest(key)}"
        case "missing" if model:
            return f"{key}: is needed for name = {model!r}"
        case "missing":
            example = 'name = "ising" and shape = [32, 32]'
            return f"{key}: is missing; every job needs [model] with, say, {example}"
        case "model_type":
            return f"{key}: is a table; write [{key}] on a line of its own, and its keys below"
        case "union_tag_invalid":
            key, value = "model.name", problem["ctx"]["tag"]
            reason = f"should be {' or '.join(map(repr, MODELS))}"
        case "value_error" if isinstance(value, dict):
            # A check across a table opens with the key that it blames.
            return (
                f"{key}.{reason}".lstrip(".") if ": " in reason else f"{key or 'the job'}: {reason}"
            )
    reason = reason.replace("Input should", "should").replace("a valid tuple", "a list")
    reason = reason.replace("Tuple should", "should").replace(" after validation", "")
    return f"{key} = {json.dumps(value, default=str, ensure_ascii=False)[:60]}: {reason}"
