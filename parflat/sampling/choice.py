"""Choosing a kernel."""

from parflat.sampling.general.sampler import GeneralSampler
from parflat.sampling.sampler import Model, Request, Sampler
from parflat.sampling.vector.exact_sampler import ExactSampler
from parflat.sampling.vector.magnets.sampler import MagnetSampler
from parflat.sampling.vector.real_sampler import RealSampler

# The fastest first.
KERNELS: tuple[type[Sampler], ...] = ExactSampler, RealSampler, MagnetSampler, GeneralSampler


def kernel_for(model: Model, request: Request) -> type[Sampler]:
    return next(kernel for kernel in KERNELS if kernel.accepts(model, request))
