"""Dataclasses as HDF5 groups: arrays become datasets, and scalars attributes."""

import zlib
from typing import Any, TypeVar

import h5py
import numpy as np

Record = TypeVar("Record")


def write_record(parent: h5py.Group, name: str, record: Any, datasets: bool = False) -> None:
    """With `datasets`, scalars become datasets too."""
    group = parent.create_group(name)
    values = {
        name: np.array([value.start, value.stop]) if isinstance(value, range) else value
        for name, value in vars(record).items()
    }
    for key, value in values.items():
        (group if datasets or np.ndim(value) else group.attrs)[key] = value
    group.attrs["crc32"] = checksum(values)


def read_record(group: h5py.Group, kind: type[Record]) -> Record:
    values = {
        name: plain(group[name][()] if name in group else group.attrs[name])
        for name in kind.__annotations__
    }
    if checksum(values) != group.attrs["crc32"]:
        raise ValueError(f"{group.name} fails its checksum")
    spans = [name for name, hint in kind.__annotations__.items() if hint is range]
    return kind(**values | {name: range(*values[name]) for name in spans})


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def checksum(values: dict[str, Any]) -> int:
    """CRC-32 of the values, in the order of their names."""
    crc = 0
    for _, value in sorted(values.items()):
        data = value.encode() if isinstance(value, str) else np.asarray(value).tobytes()
        crc = zlib.crc32(data, crc)
    return crc
