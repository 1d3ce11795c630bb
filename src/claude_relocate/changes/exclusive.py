"""Lets one process of this tool write to a profile at a time. The system releases the lock when its holder dies."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused
from claude_relocate.files import StrPath
from claude_relocate.state import make_state_folder

PATIENCE_SECONDS = 30
_held: set[tuple[int, str]] = set()


@contextmanager
def exclusive(profile: Profile) -> Iterator[None]:
    """The thread that holds the lock may take it again."""
    path = make_state_folder(profile) / "lock"
    holder = (threading.get_ident(), str(path))
    if holder in _held:
        yield
        return
    with locked(path, PATIENCE_SECONDS) as is_locked:
        if not is_locked:
            raise Refused("another claude-relocate is changing this profile", hint="try again when it has ended")
        _held.add(holder)
        try:
            yield
        finally:
            _held.discard(holder)


@contextmanager
def locked(path: StrPath, patience: float) -> Iterator[bool]:
    """Waits this many seconds for the lock on a file, and says whether it has got it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not (is_locked := _try_lock(descriptor)) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield is_locked
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        return False
    except OSError as error:
        if error.errno:
            raise
        return False  # Wine names no cause
    return True
