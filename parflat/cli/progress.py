"""Progress on standard error: one line redrawn in a terminal, ever rarer lines in a log."""

import sys

from parflat.diagnosis import seconds_left
from parflat.phrases import duration, headline
from parflat.result import Progress

LONGEST_SILENCE = 600.0  # seconds between lines of a log


class ProgressDisplay:
    def __init__(self) -> None:
        self.started = False
        self._terminal = sys.stderr.isatty()
        self._due = 0.2 if self._terminal else 1.0

    def __call__(self, progress: Progress) -> None:
        if not self.started:
            self.started = True
            print(headline(progress.job, progress.ranks), file=sys.stderr, flush=True)
        if progress.seconds < self._due:
            return
        wait = 0.2 if self._terminal else min(max(progress.seconds / 2, 2), LONGEST_SILENCE)
        self._due = progress.seconds + wait
        parts = [
            duration(progress.seconds).rjust(9),
            f"{progress.steps:.2e} steps",
            f"{progress.steps_per_second:.1e}/s",
            f"learning, {progress.coverage:.0%} covered"
            if progress.learning
            else f"error {progress.error:.2g}",
        ]
        if (left := seconds_left(progress)) is not None:
            parts.append(f"{duration(left)} left")
        end = "\x1b[K\r" if self._terminal else "\n"
        print("  ".join(parts), end=end, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
