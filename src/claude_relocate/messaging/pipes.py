"""Inboxes on Windows: named pipes that only this user can open. `sockets` has the same functions for other systems."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import os
import threading
import time
from contextlib import suppress
from ctypes import wintypes
from functools import cache
from queue import Empty, SimpleQueue

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live import addresses, registry
from claude_relocate.claude.live.frames import SILENCE_SECONDS, Frame, FrameParser
from claude_relocate.claude.live.registry import Registration
from claude_relocate.messaging.received import Received, second_inbox

_WRITE_SECONDS, _READ_SECONDS = 5, 1
_CONNECTION_LIMIT = 60  # one wait takes 64 handles at most
_BLOCK = 1 << 16
_TICK_MILLISECONDS = 1000

# From winbase.h and winnt.h.
_REJECT_REMOTE_CLIENTS = 0x8
_IDENTIFY_ONLY = 0x100000 | 0x10000  # the pipe's owner may learn who we are, but not act as us
_TOKEN_QUERY, _TOKEN_USER, _SDDL_REVISION = 0x8, 1, 1

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)


def write(path: str, data: bytes, expected_pid: int) -> None:
    handle = _connect(path, expected_pid)
    try:
        writing, _ = _winapi.WriteFile(handle, data, overlapped=True)
        if not _is_done(writing, _WRITE_SECONDS * 1000):
            _cancel(writing)
            raise TimeoutError(f"{path} takes nothing in")
        writing.GetOverlappedResult(True)
    except BaseException:
        _winapi.CloseHandle(handle)
        raise
    # A receiver may discard a connection that has ended before it got to it. Waiting for its read has no time limit.
    (closing := threading.Thread(target=_close_once_read, args=(handle,), daemon=True)).start()
    closing.join(_READ_SECONDS)


def _close_once_read(handle: int) -> None:
    _kernel.FlushFileBuffers(wintypes.HANDLE(handle))
    _winapi.CloseHandle(handle)


def listens(pid: int, path: str) -> bool:
    """Whether a process is behind a pipe."""
    try:
        _winapi.CloseHandle(_connect(path, pid))
    except OSError:
        return False
    return True


is_open = listens


def likely_folders(profile: Profile) -> set[str]:
    """None: a pipe's name does not follow from its pid."""
    return set()


def listen_as_peer(profile: Profile) -> Listener:
    """This process's own inbox."""
    own = registry.registration(profile, os.getpid())
    if own and listens(own.pid, own.messaging_socket_path or ""):
        raise second_inbox()
    return Listener(profile)


def listen_beside(profile: Profile, receiver: Registration) -> Listener:
    """A passing address for one receiver's answers."""
    return Listener(profile)


def _connect(path: str, expected_pid: int) -> int:
    if not addresses.is_pipe(path):
        raise ConnectionRefusedError(f"{path} is not a named pipe")
    handle = _open(path)
    pid = _pid_of("Server", handle)
    if pid and expected_pid and pid != expected_pid:
        _winapi.CloseHandle(handle)
        raise ConnectionRefusedError(f"another process listens at {path}")
    return handle


def _open(path: str) -> int:
    deadline = time.monotonic() + _WRITE_SECONDS
    access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED | _IDENTIFY_ONLY
    while True:
        try:
            return _winapi.CreateFile(path, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL)
        except OSError as error:
            # A pipe is busy from one connection until its owner waits for the next.
            if error.winerror != _winapi.ERROR_PIPE_BUSY or time.monotonic() > deadline:
                error.filename = path
                raise
        time.sleep(0.005)


def _pid_of(end: str, handle: int) -> int:
    """The process at a pipe's `Server` or `Client` end, or 0."""
    pid = wintypes.ULONG()
    getattr(_kernel, f"GetNamedPipe{end}ProcessId")(wintypes.HANDLE(handle), ctypes.byref(pid))
    return pid.value


def _is_done(operation: _winapi.Overlapped, milliseconds: int = 0) -> bool:
    return _winapi.WaitForSingleObject(operation.event, milliseconds) == _winapi.WAIT_OBJECT_0


def _cancel(operation: _winapi.Overlapped) -> None:
    with suppress(OSError):
        operation.cancel()
        operation.GetOverlappedResult(True)  # until then, the kernel may still use its buffer


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())


def user_sid() -> str:
    token, size, sid = wintypes.HANDLE(), wintypes.DWORD(), wintypes.LPWSTR()
    user = (ctypes.c_void_p * 32)()  # a TOKEN_USER, which starts with a pointer to the SID that follows it
    _check(_security.OpenProcessToken(wintypes.HANDLE(_winapi.GetCurrentProcess()), _TOKEN_QUERY, ctypes.byref(token)))
    try:
        _check(_security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), ctypes.byref(size)))
    finally:
        _kernel.CloseHandle(token)
    _check(_security.ConvertSidToStringSidW(ctypes.c_void_p(user[0]), ctypes.byref(sid)))
    text = str(sid.value)
    _kernel.LocalFree(sid)
    return text


class _Attributes(ctypes.Structure):
    _fields_ = (("length", wintypes.DWORD), ("descriptor", wintypes.LPVOID), ("is_inherited", wintypes.BOOL))


@cache
def _only_this_user() -> _Attributes:
    """By default, everyone may open a pipe for reading, and administrators for writing too."""
    descriptor = wintypes.LPVOID()
    convert = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(convert(f"D:P(A;;GA;;;{user_sid()})", _SDDL_REVISION, ctypes.byref(descriptor), None))
    return _Attributes(ctypes.sizeof(_Attributes), descriptor, False)


class _Vacancy:
    """An instance of the pipe that waits for the next client."""

    def __init__(self, path: str, *, is_first: bool = False) -> None:
        mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
        if is_first:
            mode |= _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        security, unlimited = ctypes.addressof(_only_this_user()), _winapi.PIPE_UNLIMITED_INSTANCES
        self.handle = _winapi.CreateNamedPipe(
            path, mode, _REJECT_REMOTE_CLIENTS, unlimited, _BLOCK, _BLOCK, 0, security
        )
        self.waiting: _winapi.Overlapped | None = None
        with suppress(BrokenPipeError):  # a client has come and gone already, and what it wrote can be read
            self.waiting = _winapi.ConnectNamedPipe(self.handle, overlapped=True)

    @property
    def is_taken(self) -> bool:
        return self.waiting is None or _is_done(self.waiting)

    def close(self) -> None:
        if self.waiting:
            _cancel(self.waiting)
        _winapi.CloseHandle(self.handle)


class _Connection:
    def __init__(self, handle: int) -> None:
        self._handle, self._parser = handle, FrameParser()
        self.pid, self.heard_at = _pid_of("Client", handle), time.monotonic()
        self.reading: _winapi.Overlapped | None = None

    def read(self) -> list[Frame]:
        """The frames that have come. Afterwards a read is under way, or else the connection is over."""
        frames = []
        try:
            while not self._parser.overflowed:
                self.reading = self.reading or _winapi.ReadFile(self._handle, _BLOCK, overlapped=True)[0]
                if not _is_done(self.reading):
                    break
                done, self.reading = self.reading, None
                done.GetOverlappedResult(True)
                frames += self._parser.feed(done.getbuffer() or b"")
                self.heard_at = time.monotonic()
        except OSError:
            frames += self._parser.feed(b"\n")
        return frames

    def close(self) -> None:
        if self.reading:
            _cancel(self.reading)
        _winapi.CloseHandle(self._handle)


class Listener:
    """A pipe has no queue of connections as a socket has, so a thread takes them while its owner does other work."""

    def __init__(self, profile: Profile) -> None:
        path = addresses.new_pipe()
        self.path, self.address = path, addresses.to_address(path)
        self._vacancy = _Vacancy(path, is_first=True)
        # Sessions write only to a pipe that has a key. We need not check it: whoever can open the pipe can read it.
        self._key = None
        with suppress(PermissionError):  # from a read-only profile, messages still go out
            self._key = registry.publish_key(profile, path)
        self._connections: list[_Connection] = []
        self._heard: SimpleQueue[Received | OSError | None] = SimpleQueue()
        self._draining: SimpleQueue[threading.Event] = SimpleQueue()
        self._is_closed = False
        self._thread = threading.Thread(target=self._serve, name=os.path.basename(path), daemon=True)
        self._thread.start()

    def poll(self, seconds: float) -> list[Received]:
        """What arrives within `seconds`, in the order of connection."""
        arrivals = []
        with suppress(Empty):
            heard = self._heard.get(timeout=max(0, seconds))
            while True:
                if isinstance(heard, OSError):
                    raise heard
                if heard:
                    arrivals.append(heard)
                heard = self._heard.get_nowait()
        return arrivals

    def drain(self) -> list[Received]:
        """All that has been written so far, also what the thread has yet to get to."""
        self._draining.put(caught_up := threading.Event())
        listens(0, self.path)  # ends the thread's wait
        caught_up.wait(_WRITE_SECONDS)
        return self.poll(0)

    def wake(self) -> None:
        """End another thread's `poll`."""
        self._heard.put(None)

    def close(self) -> None:
        if self._key:
            with suppress(OSError):  # a session may be reading it; left behind, it opens nothing
                self._key.unlink()
        self._is_closed = True
        listens(0, self.path)  # ends the thread's wait
        self._thread.join()

    def _serve(self) -> None:
        try:
            while not self._is_closed:
                self._wait()
                draining = [self._draining.get() for _ in range(self._draining.qsize())]
                self._accept()
                self._read()
                for caught_up in draining:
                    caught_up.set()
        except OSError as error:
            self._heard.put(error)
        finally:
            self._vacancy.close()
            for connection in self._connections:
                connection.close()

    def _wait(self) -> None:
        if waiting := self._vacancy.waiting:
            reads = [connection.reading.event for connection in self._connections if connection.reading]
            _winapi.WaitForMultipleObjects([waiting.event, *reads], False, _TICK_MILLISECONDS)

    def _accept(self) -> None:
        if self._vacancy.is_taken:
            taken, self._vacancy = self._vacancy, _Vacancy(self.path)
            if taken.waiting:
                with suppress(OSError):  # the first read tells what has become of the client
                    taken.waiting.GetOverlappedResult(True)
            self._connections.append(_Connection(taken.handle))

    def _read(self) -> None:
        for connection in list(self._connections):
            for frame in connection.read():
                self._heard.put(Received(frame, connection.pid))
            if not connection.reading or time.monotonic() - connection.heard_at > SILENCE_SECONDS:
                self._drop(connection)
        if len(self._connections) > _CONNECTION_LIMIT:
            self._drop(min(self._connections, key=lambda connection: connection.heard_at))

    def _drop(self, connection: _Connection) -> None:
        self._connections.remove(connection)
        connection.close()
