"""Runs a call in a child process that is killed, or made to fail, at its Nth change to the disk."""

import errno
import itertools
import os
import signal
import threading

import pytest

from claude_relocate.changes import apply
from claude_relocate.errors import RelocateError
from claude_relocate.files import durable

from .needs import need

_CHANGES = ("rename", "replace", "unlink", "link", "symlink", "mkdir", "rmdir", "fsync", "utime", "chmod", "truncate")
_NEED_SPACE = ("create", "mkdir", "fsync", "link", "symlink")
FINISHED, STRUCK = 0, 1


def strike_at(number, call, how="kill"):
    """Returns whether the call got as far as that change."""
    need("fork")
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (FINISHED, -signal.SIGKILL if how == "kill" else STRUCK), f"{how} at {number}: exit {code}"
        return code != FINISHED
    code, count, lock = 2, 0, threading.Lock()

    def guarded(name, real):
        def change(*arguments, **options):
            nonlocal count
            with lock:
                count += 1
                now = count
            if how == "kill" and now == number:
                os.kill(os.getpid(), signal.SIGKILL)
            if how == "interrupt" and now == number:
                raise KeyboardInterrupt
            if how == "full disk" and now >= number and name in _NEED_SPACE and not _is_folder(arguments[0]):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments, **options)

        return change

    try:
        for name in _CHANGES:
            setattr(os, name, guarded(name, getattr(os, name)))
        durable.create = guarded("create", durable.create)
        call()
        code = FINISHED if count < number else STRUCK
    except KeyboardInterrupt, RelocateError, OSError:
        code = STRUCK if count >= number else 2
    except BaseException:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(code)


def stop_after(steps, call):
    """Leaves what a kill would once an operation has run so many steps. Returns whether it had that many."""
    commit, done = apply._commit, itertools.count(1)

    def commit_and_stop(*arguments):
        commit(*arguments)
        if next(done) == steps:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(apply, "_commit", commit_and_stop)
        patch.setattr(apply, "_take_back", lambda *_: None)
        try:
            call()
        except KeyboardInterrupt:
            return True
    return False


def _is_folder(target):
    """Syncing a folder, or making one that exists, takes no space."""
    return os.path.isdir(target)
