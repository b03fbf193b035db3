"""Who hears of every result, as the text of a results file. The pytest plugin does."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []


def announce(run: str) -> None:
    for listener in listeners:
        listener(run)
