"""What a launch is busy with before its first round. It is logged, for whoever shows progress."""

import logging
from contextlib import AbstractContextManager
from contextvars import ContextVar

LOG = logging.getLogger("parflat")

_is_heard = ContextVar("is_heard", default=True)


def announcing(is_heard: bool) -> AbstractContextManager[object]:
    """One rank speaks for all."""
    return _is_heard.set(is_heard)


def announce(task: str) -> None:
    if _is_heard.get():
        LOG.info(task)
