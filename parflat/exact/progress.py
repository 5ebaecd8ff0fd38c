"""How a long computation says how far it has come."""

from collections.abc import Callable

Progress = Callable[[float], None]  # is told the share that is done


def silent(share: float) -> None:
    """Tell nobody."""
