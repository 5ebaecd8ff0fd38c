"""Progress on standard error: one line redrawn in a terminal, and ever rarer lines in a log."""

import logging
import sys
import threading
import time
from typing import Any

from parflat.activity import LOG
from parflat.formatting import duration

LONGEST_SILENCE = 600.0  # seconds between lines of a log


class Display:
    """Shows nothing for work that ends within `quiet` seconds."""

    def __init__(self, quiet: float = 1.0) -> None:
        self._start, self._due = time.monotonic(), quiet
        self._line: Any = None

    def show(self, text: str) -> None:
        if (seconds := time.monotonic() - self._start) < self._due:
            return
        text = f"{duration(seconds):>9}  {text}"
        if not sys.stderr.isatty():
            self._due = seconds + min(max(seconds / 2, 2), LONGEST_SILENCE)
            print(text, file=sys.stderr, flush=True)
            return
        from tqdm import tqdm

        self._due = seconds + 0.2
        if self._line is None:
            self._line = tqdm(desc=text, bar_format="{desc}", leave=False, dynamic_ncols=True)
        self._line.set_description_str(text)

    def share(self, task: str, done: float) -> None:
        self.show(f"{done:4.0%}  {task}")

    def close(self) -> None:
        if self._line is not None:
            self._line.close()


class Preparation(logging.Handler):
    """Shows what a launch is busy with, until it is closed. A thread keeps the clock going."""

    def __init__(self) -> None:
        super().__init__()
        self._task, self._display, self._done = "", Display(quiet=2.0), threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)
        self._clock.start()
        LOG.addHandler(self)
        LOG.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self._task = record.getMessage()

    def _tick(self) -> None:
        while not self._done.wait(0.5):
            if self._task:
                self._display.show(self._task)

    def close(self) -> None:
        LOG.removeHandler(self)
        self._done.set()
        self._clock.join()
        self._display.close()
        super().close()
