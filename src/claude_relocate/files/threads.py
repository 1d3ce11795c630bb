"""A bounded way to do slow calls in the background."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


_MOST_CORES = 8
CORES = min(os.process_cpu_count() or 1, _MOST_CORES)
_THREAD_NAME = "claude-relocate background"
_with_threads: WeakSet[Background] = WeakSet()
_processes = 1


def own_cores() -> int:
    """This process's share of the machine. Buffers are sized by it, so that all together stay small."""
    return max(CORES // _processes, 1)


class Pending[T](Protocol):
    def result(self) -> T: ...


class Finished[T]:
    """A `Future` takes as long to make as a small block takes to pack."""

    def __init__(self, value: T) -> None:
        self._value = value

    def result(self) -> T:
        return self._value


class Background:
    """Runs calls that release the GIL on threads. At most `depth` wait, which bounds memory and open files.

    With one thread the calls run in order. A call's error is raised by a later `submit` or by `drain`.
    Calls that only `wait` for the disk need no core.
    """

    def __init__(self, threads: int, depth: int, *, waits: bool = False) -> None:
        self._threads, self._depth, self._waits = threads, depth, waits
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[Future[Any]] = deque()

    @property
    def is_inline(self) -> bool:
        """With no core to spare, a call runs at once, while its data is still in the processor's cache."""
        return own_cores() == 1 and not self._waits

    def submit[T](self, call: Callable[..., T], *arguments: Any) -> Pending[T]:
        if self.is_inline:
            self.drain()
            return Finished(call(*arguments))
        while len(self._pending) >= self._depth:
            self._pending.popleft().result()
        if not self._pool:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self._threads, _THREAD_NAME)
            _with_threads.add(self)
        self._pending.append(future := self._pool.submit(call, *arguments))
        return future

    def drain(self) -> None:
        while self._pending:
            self._pending.popleft().result()

    def close(self) -> None:
        """End the threads when their calls are done. A later call starts new ones."""
        if self._pool:
            self._pool.shutdown()
            self._pool = None


def become_single_threaded() -> bool:
    """End every background thread. False, with none ended, if the program has other threads too."""
    # `enumerate` lacks the calling thread if `threading` did not start it.
    others = {threading.current_thread(), *threading.enumerate()} - {threading.main_thread()}
    if not all(thread.name.startswith(_THREAD_NAME) for thread in others):
        return False
    for background in list(_with_threads):
        background.close()
    return True


@contextmanager
def among(processes: int) -> Iterator[None]:
    """While this many processes work at once."""
    global _processes
    _processes = processes
    try:
        yield
    finally:
        _processes = 1
