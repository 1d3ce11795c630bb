"""Shares the work on many files among the machine's cores, since parsing and searching hold the GIL.

Workers are forks of this process, so they start at once and only their results are pickled. A program that has
threads of its own is never forked, and Windows cannot fork: there this process does all the work.

`ProcessPoolExecutor` is about as fast, but it waits for ever on a worker that is killed while it answers (3.14),
and its workers outlive a killed parent. They would hold the profile's lock.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple

from claude_relocate.errors import RelocateError
from claude_relocate.files import threads

# Writing and syncing a file take as long as working through this many bytes.
WRITE_COST = 100_000
_BYTES_PER_WORKER = 16 << 20
# Enough that all end at about the same time, and few enough that their numbers fit into a pipe.
_BATCHES_PER_WORKER = 64
_TICKET_SIZE = 2


class Share(NamedTuple):
    """One process's part of the work."""

    # Runs of job numbers. Each goes to the process that asks first.
    batches: Iterator[range]
    processes: int
    # The process that a worker works for; 0 in that process itself.
    parent: int = 0

    def end_if_orphaned(self) -> None:
        if self.parent and os.getppid() != self.parent:
            os._exit(1)


def share_out[Job, Result](
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    costs: Sequence[int],
    progress: Callable[[int, int], None] | None = None,
) -> list[Result]:
    """`function` of each job, in order. `costs` are the bytes that each one reads. Small jobs start no worker."""

    def work(share: Share) -> dict[int, Result]:
        found, done, total = {}, 0, sum(costs)
        for number in (number for batch in share.batches for number in batch):
            found[number] = function(jobs[number])
            if progress and not share.parent:  # the others are taken to be as far
                done += costs[number] * share.processes
                progress(min(done, total - 1), total)
        return found

    results = {number: result for done in in_processes(work, costs) for number, result in done.items()}
    if progress:
        progress(sum(costs), sum(costs))
    return [results[number] for number in range(len(jobs))]


def process_count(costs: Sequence[int]) -> int:
    """How many processes are worth it and safe, this one included."""
    total = sum(costs)
    # One file is never split, and where one is most of the work, its background threads need the other cores.
    count = min(threads.CORES, total // _BYTES_PER_WORKER, round(total / max([1, *costs])))
    # Windows cannot fork, and on macOS a forked process may crash in the system's libraries.
    return count if count > 1 and sys.platform == "linux" and threads.become_single_threaded() else 1


def in_processes[Result](work: Callable[[Share], Result], costs: Sequence[int]) -> list[Result]:
    """Call `work` once in each process. A worker's error is raised here, once all of them have ended."""
    if (count := process_count(costs)) == 1:
        return [work(Share(iter([range(len(costs))]), 1))]
    batches = _batches(costs, count * _BATCHES_PER_WORKER)
    with ExitStack() as stack:
        stack.enter_context(threads.among(count))
        tickets, printer = _pipe(stack)
        with printer:
            printer.write(b"".join(number.to_bytes(_TICKET_SIZE, "big") for number in range(len(batches))))

        def share_for(parent: int) -> Share:
            def draw() -> Iterator[range]:
                while ticket := os.read(tickets.fileno(), _TICKET_SIZE):
                    share.end_if_orphaned()
                    yield batches[int.from_bytes(ticket, "big")]

            return (share := Share(draw(), count, parent))

        answers = []
        with suppress(OSError):  # out of processes or memory: fewer will do
            for _ in range(count - 1):
                answers.append(_start(work, share_for(os.getpid()), stack))
        return [work(share_for(0)), *map(_result, answers)]


def _batches(costs: Sequence[int], most: int) -> list[range]:
    """Neighbours stay together and in order, but a dear batch comes first: it would be left to run alone at the end."""
    found, start, cost, enough = [], 0, 0, sum(costs) / most
    for end, job_cost in enumerate(costs, 1):
        cost += job_cost
        if cost >= enough or end == len(costs):
            found.append((round(cost / enough), range(start, end)))
            start, cost = end, 0
    return [batch for _, batch in sorted(found, key=lambda pair: -pair[0])]


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def _start(work: Callable[[Share], object], share: Share, stack: ExitStack) -> IO[bytes]:
    """Fork a worker, which `stack` ends. Returns the pipe on which it answers."""
    import pickle
    import signal

    if sys.platform == "win32":
        raise OSError("Windows cannot fork")
    answer, mouth = _pipe(stack)
    with mouth, _signals_deferred() as handled:
        if pid := os.fork():
            stack.callback(_end, pid)
            return answer
        try:
            # Nothing of the calling program may run here: neither its finalisers nor its signal handlers.
            gc.freeze()
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
            answer.close()
            mouth.write(pickle.dumps(_outcome(work, share)))
            mouth.flush()
        finally:
            os._exit(0)


@contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Ctrl-C must wait until each process knows which one it is, and Python drops what a fork's hooks raise.

    A signal mask would not do: a library's own thread can take the signal. Yields the signals that have a handler.
    """
    import signal

    handlers = {int(one): handler for one in signal.valid_signals() if callable(handler := signal.getsignal(one))}
    arrived: list[int] = []
    try:
        with ExitStack() as stack:
            for number, handler in handlers.items():
                stack.callback(signal.signal, number, handler)
                signal.signal(number, lambda number, _: arrived.append(number))
            yield list(handlers)
    finally:
        for number in arrived:
            handlers[number](number, None)


def _outcome(work: Callable[[Share], object], share: Share) -> tuple[object, Exception | None]:
    try:
        return work(share), None
    except Exception as error:
        for _ in share.batches:  # the others need not go on
            pass
        return None, error


def _result(answer: IO[bytes]) -> Any:
    import pickle

    try:
        result, error = pickle.load(answer)
    except EOFError, pickle.UnpicklingError:
        raise RelocateError("a worker process was killed", hint="free some memory, and try again") from None
    if error:
        raise error
    return result


def _end(pid: int) -> None:
    if sys.platform != "win32":
        import signal

        with suppress(ChildProcessError, ProcessLookupError):  # a program that ignores SIGCHLD keeps no ended child
            if not os.waitpid(pid, os.WNOHANG)[0]:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
