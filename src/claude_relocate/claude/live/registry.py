"""The registry of running sessions, `sessions/<pid>.json`. A crash leaves records behind, so each is checked."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.decoding import Reader

# Kinds of our own. 2.1.358 lists them to the model without a kind, and `claude agents` skips them.
PROGRAM = "program"
REMOTE = "remote"
# What a process can do, in `peerFeatures`. The second is ours: it answers `confirm` with a positive receipt.
NOTIFIES = "notify_idle"
CONFIRMS = "confirm_delivery"
IDLE, BUSY = "idle", "busy"


class Registration(msgspec.Struct, rename="camel", omit_defaults=True):
    """One running process: a Claude Code session, or a program that takes messages."""

    pid: int = 0
    session_id: str | None = None
    cwd: str | None = None
    name: str | None = None
    kind: str | None = None
    status: str | None = None
    version: str | None = None
    proc_start: str | int | None = None
    started_at: float | None = None
    messaging_socket_path: str | None = None
    peer_features: list[str] = []
    entrypoint: str | None = None
    job_id: str | None = None

    @property
    def is_at_dialog(self) -> bool:
        """Whether it waits for its user: at a permission prompt, a question or a held message."""
        return self.status == "waiting"

    @property
    def is_in_turn(self) -> bool:
        return self.status == BUSY or self.is_at_dialog

    @property
    def is_session(self) -> bool:
        return self.session_id is not None

    @property
    def label(self) -> str:
        return self.name or str(self.pid)


class _Key(msgspec.Struct, rename="camel"):
    peer_token: str


_read = Reader(Registration)
_read_key = Reader(_Key)
# 2.1.358 rewrites its record in place, so a read may catch it half-written.
_REWRITE_PAUSES = (0.005, 0.05)
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600


def registered(profile: Profile) -> list[Registration]:
    """The records whose process still runs."""
    try:
        names = os.listdir(profile.registry)
    except FileNotFoundError, NotADirectoryError:
        return []
    pids = sorted(int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdecimal())
    return [record for pid in pids if (record := registration(profile, pid))]


def live_sessions(profile: Profile) -> set[str]:
    """The IDs of the sessions that are open."""
    return {record.session_id for record in registered(profile) if record.session_id}


def registration(profile: Profile, pid: int) -> Registration | None:
    """The record of one process, if it still runs."""
    path = profile.registry / f"{pid}.json"
    try:
        record = _read(path.read_bytes())
        start = process_start(pid)
        for pause in _REWRITE_PAUSES if start else ():
            if record is None:
                time.sleep(pause)
                record = _read(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return None
    if record is None or start is None or not is_same_process(record, start):
        return None
    record.pid = pid
    return record


def own_record(name: str, kind: str, socket_path: str, features: list[str]) -> Registration:
    """A record for this process. It has no session ID and no folder, so it never counts as a session."""
    pid = os.getpid()
    record = Registration(pid, name=name, kind=kind, status=IDLE, proc_start=process_start(pid))
    record.started_at, record.messaging_socket_path = int(time.time() * 1000), socket_path
    record.peer_features = features
    return record


def _make_registry(profile: Profile) -> None:
    profile.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    profile.registry.mkdir(mode=0o700, exist_ok=True)


def register(profile: Profile, record: Registration) -> None:
    _make_registry(profile)
    draft = profile.registry / f".{record.pid}.draft"
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(profile.registry / f"{record.pid}.json")


def unregister(profile: Profile, record: Registration) -> None:
    with suppress(OSError):  # a record left behind is ignored once its process has ended
        (profile.registry / f"{record.pid}.json").unlink()


def publish_key(profile: Profile, pipe: str) -> Path:
    """Write the key of one of this process's pipes. Without it, claude.exe sends no message or receipt there."""
    import hashlib

    _make_registry(profile)
    path = profile.registry / f"{os.getpid()}.{hashlib.sha256(pipe.lower().encode()).hexdigest()}.key"
    path.write_bytes(msgspec.json.encode(_Key(os.urandom(16).hex())))
    return path


def peer_token(profile: Profile, pid: int) -> str | None:
    """The token that opens a session's inbox. An earlier process with this pid may have left an older key."""
    with suppress(FileNotFoundError):
        names = [name for name in os.listdir(profile.registry) if name.startswith(f"{pid}.") and name.endswith(".key")]
        if names:
            key = _read_key(max((profile.registry / name for name in names), key=os.path.getmtime).read_bytes())
            return key.peer_token if key else None
    return None


def lineage(pid: int) -> Iterator[int]:
    """A process and its ancestors, nearest first. Empty when it has ended."""
    if sys.platform == "linux":
        while pid and (fields := _stat(pid)):
            yield pid
            pid = int(fields[1])
    else:
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(pid)
            yield from (each.pid for each in [process, *process.parents()])


def _stat(pid: int) -> list[bytes] | None:
    """The fields of /proc/PID/stat after the name, while the process runs."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return None
    return None if fields[0] == b"Z" else fields


def process_start(pid: int) -> str | None:
    """What Claude Code writes as `procStart`, or None when the process has ended."""
    if sys.platform == "linux":
        return fields[19].decode() if (fields := _stat(pid)) else None
    if sys.platform == "win32":
        return _creation_time(pid)
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else time.asctime(time.gmtime(process.create_time()))
    except psutil.Error:
        return None


if sys.platform == "win32":

    def _creation_time(pid: int) -> str | None:
        """As a FILETIME, which has more digits than psutil's float."""
        import _winapi
        import ctypes

        query_limited_information = 0x1000
        try:
            process = _winapi.OpenProcess(query_limited_information, False, pid)
        except OSError:
            return None
        try:
            times = [ctypes.c_uint64() for _ in range(4)]
            ctypes.windll.kernel32.GetProcessTimes(ctypes.c_void_p(process), *map(ctypes.byref, times))
            return str(times[0].value) if _winapi.GetExitCodeProcess(process) == _winapi.STILL_ACTIVE else None
        finally:
            _winapi.CloseHandle(process)


def is_same_process(record: Registration, start: str, platform: str = sys.platform) -> bool:
    """Whether the process that began at `start` wrote the record, or merely reuses its pid."""
    if record.proc_start is not None and str(record.proc_start).split() == start.split():
        return True
    if platform == "win32" and record.started_at is not None:
        # Only 2.1.358 has been seen to write a FILETIME, but no process is younger than its own record.
        return int(start) / 1e7 - _SECONDS_FROM_1601_TO_1970 <= record.started_at / 1000 + 1
    return record.proc_start is None
