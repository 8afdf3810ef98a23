"""Streams side by side. The C and NumPy run outside Python's lock, so threads are enough."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from threading import Event
from typing import Any, Self, TypeVar

from gru_kws.data.audio import Pcm
from gru_kws.engines.base import Engine, Trace

Result = TypeVar("Result")


def thread_count() -> int:
    """The cores that this process may use, or as many as OMP_NUM_THREADS says."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted):
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Cancellable(Engine):
    """A thread cannot be interrupted, so this one looks at a flag before each chunk."""

    def __init__(self, engine: Engine, cancelled: Event) -> None:
        self.model, self.settings = engine.model, engine.settings
        self._engine, self._cancelled = engine, cancelled

    def _checked(self, chunks: Iterable[Pcm]) -> Iterator[Pcm]:
        for chunk in chunks:
            if self._cancelled.is_set():
                raise CancelledError
            yield chunk

    def with_window_open(self) -> Self:
        return type(self)(self._engine.with_window_open(), self._cancelled)

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        return self._engine.stream(self._checked(chunks))

    def run_each(self, clips: Iterable[Pcm]) -> Iterator[Trace]:
        return self._engine.run_each(self._checked(clips))


class Workers:
    """Runs jobs on all cores. An error in one, or Ctrl-C, stops the others."""

    def __init__(self) -> None:
        self._cancelled = Event()
        self._pool = ThreadPoolExecutor(thread_count())
        self._futures: list[Future[Any]] = []

    def submit(
        self, job: Callable[..., Result], engine: Engine, *arguments: object
    ) -> Future[Result]:
        future = self._pool.submit(job, _Cancellable(engine, self._cancelled), *arguments)
        self._futures.append(future)
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            for future in () if error else as_completed(self._futures):
                future.result()
        finally:
            self._cancelled.set()
            self._pool.shutdown(cancel_futures=True)
