"""The progress of a run."""

import sys

from parflat.cli.display import Display, Preparation
from parflat.formatting import duration
from parflat.reporting.advice import WAITING_FOR, seconds_left
from parflat.reporting.wording import headline
from parflat.result import Progress


class RunProgress(Display):
    def __init__(self) -> None:
        super().__init__()
        self.started, self._preparation = False, Preparation()

    def close(self) -> None:
        self._preparation.close()
        super().close()

    def __call__(self, progress: Progress) -> None:
        if not self.started:
            self._preparation.close()
            super().__init__()  # the clock leaves out compiling
            self.started = True
            print(headline(progress), file=sys.stderr, flush=True)
        parts = [f"{progress.steps:.2e} steps", f"{progress.steps_per_second:.1e}/s"]
        if progress.learning:
            parts.append(f"learning, {progress.coverage:.0%} covered")
        else:
            parts.append(f"error {progress.error:.2g}")
        if progress.limit in WAITING_FOR:
            parts.append(f"waiting for {WAITING_FOR[progress.limit]}")
        if (left := seconds_left(progress)) is not None:
            parts.append(f"{duration(left)} left")
        self.show("  ".join(parts))
