"""Failures that are reported as one plain message, each with its exit status."""


class ParflatError(Exception):
    """A foreseen failure. Under MPI, every rank raises it together."""

    exit_status = 1


class InputError(ParflatError):
    """The job, a file or the way the program was launched is wrong."""

    exit_status = 2


class WalkError(InputError):
    """A user's model failed in mid-round. Only the rank that saw it knows."""


class NotConvergedError(ParflatError):
    """The run has no density of states that can be trusted."""


class NoCoexistenceError(ParflatError):
    """P(E|T) has no two peaks, so there is no first-order transition to describe."""


class Interrupted(ParflatError):
    """A signal or the wall-time limit stopped the run. Running it again resumes it."""

    exit_status = 75
