"""The sweeps of a magnet, as SIMD code for one `Form`.

They are compiled apart from the walk, which calls them by address. So all magnets share one walk.
Spins are `float32[chunk, site, component, lane]`: one chunk of lanes fits a cache when all do not.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parflat.sampling.jit.compiler import routine
from parflat.sampling.jit.simd import Memory, Variable, Vector, loop, procedure
from parflat.sampling.streams import exponential, fraction, minus_ln, sfc32
from parflat.sampling.vector.magnets import moves
from parflat.sampling.vector.magnets.layout import MINUS_ONE, ONE, ZERO, Entries, Form, columns_of
from parflat.sampling.vector.magnets.moves import Spin, dot

CHUNK = 16  # lanes
STRETCH = 64  # sites whose terms are summed in single precision
SITES, CHUNKS, SWEEPS, BACKWARDS = range(4)  # in `Work.counts`
ENERGY, TORQUE, LAPLACIAN = range(3)  # in `Work.sums`


class Work[Array](NamedTuple):
    """What a sweep reads and writes. It gets the address of a table of their addresses."""

    counts: Array
    spins: Array
    # The same again. If LLVM knew that, it would choose masked stores, which are slow on Zen.
    targets: Array
    order: Array  # these five as in `Layout`
    starts: Array
    near: Array
    exchange: Array
    own: Array
    betas: Array  # [lane]
    streams: Array  # [chunk, 4, lane]
    sums: Array  # [chunk, 3, lane], which a sweep adds to


_F32, _U32 = "float32", "uint32"
TYPES = Work("int64", _F32, _F32, _U32, _U32, _U32, _F32, _F32, _F32, _U32, "float64")


class Sweeps(NamedTuple):
    heat: Any  # adds the change in energy
    kick: Any  # likewise; the same as `heat` unless anisotropy is stiff
    reflect: Any  # adds that, or if it has none by the form, the torque and the Laplacian
    survey: Any  # moves nothing, and adds the energy, the torque and the Laplacian


def _add(total: Vector | None, place: int, row: Memory, factor: Vector) -> Vector | None:
    """With one more product of an entry of a table and a `factor`."""
    if place == ZERO:
        return total
    if place in (ONE, MINUS_ONE):
        signed = factor if place == ONE else -factor
        return signed if total is None else total + signed
    entry = row.after(place).broadcast(factor.width)
    return entry * factor if total is None else entry.times_plus(factor, total)


def _plus_product(totals: list[Any], tensor: Entries, row: Memory, spin: Spin) -> list[Any]:
    """A total of None is 0."""
    totals = list(totals)
    for (a, b), place in zip(np.ndindex(len(spin), len(spin)), tensor, strict=True):
        totals[a] = _add(totals[a], place, row, spin[b])
    return totals


class _Site:
    """One site in one chunk of lanes."""

    def __init__(self, form: Form, work: Work[Memory], width: int, site: Any) -> None:
        self.form, self._work, self._width, self._site = form, work, width, site
        self.spin = self._load(site)
        self.zero = self.spin[0].like(0.0)
        self._own = work.own.after(site, columns_of(form.field, form.anisotropy))
        self.bonds = self._from_bonds()
        self.field = self.plus_field(self.bonds)

    def _places(self, spins: Memory, site: Any) -> list[Memory]:
        start = spins.after(site, self.form.components * self._width)
        return [start.after(a * self._width) for a in range(self.form.components)]

    def _load(self, site: Any) -> list[Vector]:
        return [place.load(self._width) for place in self._places(self._work.spins, site)]

    def store(self, spin: Spin) -> None:
        for place, part in zip(self._places(self._work.targets, self._site), spin, strict=True):
            place.store(part)

    def _plus_row(self, totals: list[Any], row: Any) -> list[Vector]:
        tensors = self.form.exchange
        near = self._work.near.after(row, len(tensors))
        terms = self._work.exchange.after(row, columns_of(*tensors))
        for slot, tensor in enumerate(tensors):
            totals = _plus_product(totals, tensor, terms, self._load(near.after(slot).scalar()))
        return [total or self.zero for total in totals]

    def _from_bonds(self) -> list[Vector]:
        if not self.form.has_many_rows:
            return self._plus_row([None] * len(self.spin), self._site)
        totals, rows = [Variable(self.zero) for _ in self.spin], self._work.starts.after(self._site)
        with loop(rows.builder, rows.scalar(), rows.after(1).scalar()) as row:
            sums = self._plus_row([total.get() for total in totals], row)
            for total, value in zip(totals, sums, strict=True):
                total.set(value)
        return [total.get() for total in totals]

    def plus_field(self, bonds: Spin) -> list[Any]:
        one = self.zero.like(1.0)
        return [_add(b, p, self._own, one) for b, p in zip(bonds, self.form.field, strict=True)]

    def anisotropy(self, spin: Spin) -> list[Vector]:
        """K s."""
        totals = _plus_product([None] * len(spin), self.form.anisotropy, self._own, spin)
        return [total or self.zero for total in totals]

    def anisotropy_entries(self) -> list[Vector]:
        entries = (
            _add(None, place, self._own, self.zero.like(1.0)) for place in self.form.anisotropy
        )
        return [entry for entry in entries if entry]

    def field_change(self, new: Spin) -> Vector:
        return dot([a - b for a, b in zip(self.spin, new, strict=True)], self.field)

    def anisotropy_change(self, new: Spin) -> Vector:
        return dot(self.spin, self.anisotropy(self.spin)) - dot(new, self.anisotropy(new))

    def take(self, new: Spin, stands: Vector, change: Vector) -> dict[int, Vector]:
        """In the lanes where the move stands. Returns what that adds to the sums."""
        self.store([stands.choose(a, b) for a, b in zip(new, self.spin, strict=True)])
        return {ENERGY: stands.choose(change, 0.0)}


Visit = Callable[[_Site, Vector, list[Variable]], dict[int, Vector]]  # β and a stream; sums


def _heat(site: _Site, beta: Vector, stream: list[Variable]) -> dict[int, Vector]:
    pull, bits, odds = [part * beta for part in site.field], sfc32(stream), None
    if site.form.components == 3:
        new = moves.heat_bath(pull, bits)
    else:
        new, odds = moves.near_heat_bath(pull, site.spin, bits)
    change = site.field_change(new)
    if site.form.is_linear and odds is None:
        site.store(new)
        return {ENERGY: change}
    if not site.form.is_linear:
        unforeseen = site.anisotropy_change(new)
        change = change + unforeseen
    if odds is None:
        stands = exponential(stream).exceeds(unforeseen * beta)
    else:
        stands = minus_ln(fraction(bits) * odds).exceeds(change * beta)
    return site.take(new, stands, change)


def _kick(site: _Site, beta: Vector, stream: list[Variable]) -> dict[int, Vector]:
    """A step about as wide as a well of the anisotropy, from the spin or from its opposite."""
    bits, entries = sfc32(stream), site.anisotropy_entries()
    stiffness = (dot(entries, entries) * 6.0 + dot(site.field, site.field)).sqrt() * beta
    stiffness = stiffness.flipped(sfc32(stream))
    pull = [part * stiffness for part in site.spin]
    new = (
        moves.heat_bath(pull, bits) if len(pull) == 3 else moves.near_heat_bath(pull, pull, bits)[0]
    )
    change = site.field_change(new) + site.anisotropy_change(new)
    return site.take(new, exponential(stream).exceeds(change * beta), change)


def _reflect(site: _Site, beta: Vector, stream: list[Variable]) -> dict[int, Vector]:
    new, along, torque = moves.reflection(site.spin, site.field)
    if site.form.is_linear:
        site.store(new)
        return {TORQUE: torque, LAPLACIAN: along * (len(new) - 1.0)}
    change = site.anisotropy_change(new)
    return site.take(new, exponential(stream).exceeds(change * beta), change)


def _survey(site: _Site, beta: Vector, stream: list[Variable]) -> dict[int, Vector]:
    spin, size, bent = site.spin, len(site.spin), site.anisotropy(site.spin)
    pull = [part.times_plus(2.0, h) for part, h in zip(bent, site.field, strict=True)]
    aside, quadratic = moves.across(pull, spin, dot(pull, spin)), dot(spin, bent)
    return {
        ENERGY: -dot(spin, site.plus_field([part * 0.5 for part in site.bonds])) - quadratic,
        TORQUE: dot(aside, aside),
        LAPLACIAN: dot(spin, site.field) * (size - 1.0) + quadratic * (2.0 * size),
    }


def _sweep(form: Form, width: int, visit: Visit) -> Any:
    def stretch(work: Work[Memory], chunk: Any, first: Any, stream: Sequence[Variable]) -> None:
        builder, sites = work.spins.builder, work.counts.after(SITES).scalar()
        start = builder.mul(chunk, sites), form.components * width
        work = work._replace(spins=work.spins.after(*start), targets=work.targets.after(*start))
        beta, number = work.betas.after(chunk, width).load(width), sites.type
        sums = [Variable(beta.like(0.0)) for _ in range(3)]
        stop = builder.add(first, number(STRETCH))
        stop = builder.select(builder.icmp_signed("<", stop, sites), stop, sites)
        is_backwards = builder.icmp_signed("!=", work.counts.after(BACKWARDS).scalar(), number(0))
        with loop(builder, first, stop) as step:
            back = builder.sub(builder.sub(sites, number(1)), step)
            site = work.order.after(builder.select(is_backwards, back, step)).scalar()
            terms = visit(_Site(form, work, width, site), beta, list(stream))
            for place, term in terms.items():
                sums[place].set(sums[place].get() + term)
        for place in terms:
            total = work.sums.after(chunk, 3 * width).after(place * width)
            total.store(total.load(width) + sums[place].get().to_float(64))

    def emit(table: Memory) -> None:
        work = Work(*(table.after(place).pointee(kind) for place, kind in enumerate(TYPES)))
        sites, chunks, sweeps = (work.counts.after(n).scalar() for n in (SITES, CHUNKS, SWEEPS))
        with loop(table.builder, 0, chunks) as chunk:
            homes = [work.streams.after(chunk, 4 * width).after(n * width) for n in range(4)]
            stream = [Variable(home.load(width)) for home in homes]
            with loop(table.builder, 0, sweeps), loop(table.builder, 0, sites, STRETCH) as first:
                stretch(work, chunk, first, stream)
            for home, word in zip(homes, stream, strict=True):
                home.store(word.get())

    return routine(procedure(emit))


def sweeps(form: Form, lanes: int, is_stiff: bool) -> Sweeps:
    width = min(lanes, CHUNK)
    heat, reflect, survey = (_sweep(form, width, visit) for visit in (_heat, _reflect, _survey))
    return Sweeps(heat, _sweep(form, width, _kick) if is_stiff else heat, reflect, survey)


def settle(width: int) -> Callable[..., None]:
    """In one chunk, the lanes whose block does not stand go back to the spins from before it."""

    def emit(spins: Memory, targets: Memory, before: Memory, rows: Any, stands: Memory) -> None:
        keeps = stands.load(width).differs(0)
        with loop(spins.builder, 0, rows) as row:
            now, then = spins.after(row, width), before.after(row, width)
            targets.after(row, width).store(keeps.choose(now.load(width), then.load(width)))

    return procedure(emit)
