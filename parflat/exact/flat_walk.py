"""Lanes that walk the periodic Ising model with its exact weights, on the vector kernel."""

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.exact.ising import ising_ln_g
from parflat.jobfile import read_job
from parflat.models.catalogue import build_model
from parflat.models.spins import SpinModel
from parflat.plan import resolve
from parflat.sampling.vector.sampler import VectorSampler
from parflat.sampling.vector.walker import VectorWalker

LANES = 64
CALL_MOVES = 10**8  # in one call of a kernel, which nothing can interrupt


class FlatWalk:
    def __init__(self, shape: list[int], random: np.random.Generator) -> None:
        job = read_job({"model": {"name": "ising", "shape": shape}, "method": {"lanes": LANES}})
        model = build_model(job.model)
        assert isinstance(model, SpinModel) and model.ladder is not None
        self.ladder, self.exact = model.ladder, ising_ln_g(shape)
        self.sampler = VectorSampler(model, self.ladder, resolve(job, model, None))
        self.occupied: Ints = np.array([self.ladder.level(e) for e in self.exact.energy.tolist()])
        levels = range(self.occupied[-1] + 1)
        # No move leads to an empty level, so any finite weight will do there.
        self.ln_g: Floats = np.interp(levels, self.occupied, self.exact.ln_g)
        engine = self.sampler.engine
        unobserved = engine._replace(sites=engine.sites._replace(measured=False))
        self.walker = VectorWalker(unobserved, levels, random)
