"""Shows progress on stderr: a live line on a terminal, and an occasional plain line anywhere else."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from rlm.cli.output import amount, inert, tell

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_PLAIN_SECONDS = 5


class Meter:
    def __init__(self) -> None:
        self.status = ""
        self._task: tuple[str, int, int | None] | None = None
        self._told = time.monotonic()
        self._began = (0.0, 0)
        """When the task was first heard of, and how much of it was done by then."""
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner

            self._spinner = Spinner("dots")
            console = Console(stderr=True)
            if not console.is_dumb_terminal:
                self._live = Live(console=console, transient=True, get_renderable=self._draw, refresh_per_second=8)
                self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if not self._task or self._task[0] != label:
            self._began = time.monotonic(), done
        self._task = None if done == total else (label, done, total)
        if not self._live and self._task and time.monotonic() > self._told + _PLAIN_SECONDS:
            self._told = time.monotonic()
            tell(f"{label}: {self._count(done, total)}  {self.status}".strip())

    def clear(self) -> None:
        self._task = None

    def line(self, text: str, style: str = "") -> None:
        """Prints a line that stays."""
        if self._live:
            from rich.text import Text

            self._live.console.print(Text(inert(text), style), soft_wrap=True)
        else:
            tell(text)

    def code(self, code: str) -> None:
        if self._live:
            from rich.padding import Padding
            from rich.syntax import Syntax

            syntax = Syntax(inert(code), "python", theme="ansi_dark", word_wrap=True)
            self._live.console.print(Padding(syntax, (0, 0, 0, 2), expand=False))
        else:
            tell("\n".join(f"  > {line}" for line in code.split("\n")))

    def _draw(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        cells: list[RenderableType] = [self._spinner]
        if task := self._task:
            label, done, total = task
            cells.append(Text(inert(label)))
            cells += [ProgressBar(total, done, width=24)] if total else []
            cells.append(Text(self._count(done, total)))
        row = Table.grid(padding=(0, 1))
        row.add_row(*cells, Text(self.status, "dim"))
        return row

    def _count(self, done: int, total: int | None) -> str:
        if not total:
            return amount(done) if done else ""
        count = f"{done:,} of {total:,}" if total < 10**7 else f"{amount(done)} of {amount(total)}"
        seconds, gained = time.monotonic() - self._began[0], done - self._began[1]
        if seconds < 1 or gained <= 0:
            return count
        return f"{count}, {timedelta(seconds=round(seconds * (total - done) / gained))} left"
