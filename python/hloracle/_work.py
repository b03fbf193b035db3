"""Runs the library so that Ctrl-C stops it."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from hloracle._loading import _native

T = TypeVar("T")
_worker = threading.local()


def on_callers_thread(function: Callable[..., T]) -> Callable[..., T]:
    """For a callback of the library that needs the settings which a framework keeps for each thread."""

    def handed_over(*args: Any) -> T:
        answer: Future[T] = Future()
        _worker.requests.put((answer, functools.partial(function, *args)))
        return answer.result()

    return handed_over


def _serve(answer: Future[Any], request: Callable[[], Any]) -> None:
    try:
        answer.set_result(request())
    except BaseException as error:
        answer.set_exception(error)
        raise


def work(function: Callable[..., T], *args: Any, settings: _native.Settings) -> T:
    """Python handles signals only between its own instructions, so another thread does the work."""
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    pool = ThreadPoolExecutor(1, "hloracle", setattr, (_worker, "requests", requests))
    future = pool.submit(function, *args, settings)
    future.add_done_callback(lambda _: requests.put(None))
    try:
        while not future.done():
            with contextlib.suppress(queue.Empty):
                if request := requests.get(timeout=0.1):
                    _serve(*request)
    except BaseException:
        settings.cancel()
        wait([future], 0.5)
        while not requests.empty():
            if request := requests.get():
                request[0].cancel()
        raise
    finally:
        pool.shutdown(wait=future.done())
    return future.result()
