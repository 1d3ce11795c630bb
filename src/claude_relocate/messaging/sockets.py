"""Inboxes on Linux and macOS: Unix sockets that only this user can reach. `pipes` is the same for Windows."""

import sys

assert sys.platform != "win32"

import os
import selectors
import socket
import stat
import time
from contextlib import suppress

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live import addresses
from claude_relocate.claude.live.frames import SILENCE_SECONDS, Frame, FrameParser
from claude_relocate.claude.live.registry import Registration, registered
from claude_relocate.errors import RelocateError
from claude_relocate.messaging.received import Received, second_inbox

_UID = os.geteuid()
_WRITE_SECONDS = 5
_CONNECTION_LIMIT = 128


def write(path: str, data: bytes, expected_pid: int) -> None:
    with _connect(path, expected_pid) as connection:
        connection.sendall(data)
        if sys.platform != "linux":
            # macOS tells the receiver who wrote only while the connection is open.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
                connection.settimeout(0.2)
                connection.recv(1)


def listens(pid: int, path: str) -> bool:
    """Whether a process is behind a socket. A crash leaves the file."""
    try:
        _connect(path, pid).close()
    except OSError:
        return False
    return True


def is_open(pid: int, path: str) -> bool:
    """Whether a running process still has this inbox."""
    return os.path.exists(path)


def _connect(path: str, expected_pid: int) -> socket.socket:
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise ConnectionRefusedError(f"{path} is not a socket")
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(_WRITE_SECONDS)
        connection.connect(path)
        pid, uid = _peer(connection)
        if uid != _UID or (pid and expected_pid and pid != expected_pid):
            raise ConnectionRefusedError(f"another process listens at {path}")
    except OSError:
        connection.close()
        raise
    return connection


def _peer(connection: socket.socket) -> tuple[int, int]:
    """The pid and the uid at the other end."""
    if sys.platform == "linux":
        data = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        sol_local, local_peercred, local_peerpid = 0, 1, 2
        data = bytes(4)
        with suppress(OSError):
            data = connection.getsockopt(sol_local, local_peerpid, 4)
        data += connection.getsockopt(sol_local, local_peercred, 76)
    return read_credentials(data, sys.platform)


def read_credentials(data: bytes, platform: str) -> tuple[int, int]:
    """Linux gives pid, uid, gid. For macOS the pid comes before a `xucred`, which starts with its version."""
    numbers = memoryview(data).cast("I")
    return numbers[0], numbers[1 if platform == "linux" else 2]


def _session_folders(profile: Profile) -> set[str]:
    """Where the profile's sessions listen."""
    paths = (record.messaging_socket_path for record in registered(profile) if record.is_session)
    return {os.path.dirname(path) for path in paths if path}


def likely_folders(profile: Profile) -> set[str]:
    """Where a session of any profile may listen, under its pid."""
    return {*_session_folders(profile), addresses.socket_folder(os.environ, _UID)}


def listen_as_peer(profile: Profile) -> Listener:
    """This process's own inbox, where the profile's sessions will also send receipts."""
    common = addresses.common_socket_folder(_UID)
    folders = _session_folders(profile) or {addresses.socket_folder(os.environ, _UID)}
    for folder in [*folders, common] if len(folders) == 1 else [common]:
        with suppress(OSError):
            os.mkdir(folder, 0o700)
        if _is_private(folder):
            path = addresses.socket_of(os.getpid(), folder)
            if listens(os.getpid(), path):
                raise second_inbox()
            with suppress(FileNotFoundError):
                os.unlink(path)  # an earlier process with this pid was killed
            return Listener(path)
    raise RelocateError(f"{common} is not a folder that only you can use", hint="set XDG_RUNTIME_DIR to one")


def _is_private(folder: str) -> bool:
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == _UID and not status.st_mode & 0o077


def listen_beside(profile: Profile, receiver: Registration) -> Listener:
    """A passing address for one receiver's answers, which it sends only to its own folder."""
    return Listener(addresses.socket_beside(receiver.messaging_socket_path or ""))


class _Connection:
    def __init__(self, pid: int) -> None:
        self.pid, self.parser, self.heard_at = pid, FrameParser(), time.monotonic()


class Listener:
    """A socket that only this user can write to. One slow, silent or oversized connection never delays another."""

    def __init__(self, path: str) -> None:
        self._server = socket.socket(socket.AF_UNIX)
        try:
            self._server.bind(path)
        except OSError as error:
            self._server.close()
            raise OSError(error.errno, error.strerror or str(error), path) from None
        os.chmod(path, 0o600)
        self._server.listen(_CONNECTION_LIMIT)
        self._server.setblocking(False)
        self.path, self.address = path, addresses.to_address(path)
        self._connections: dict[socket.socket, _Connection] = {}
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._server, selectors.EVENT_READ)

    def poll(self, seconds: float) -> list[Received]:
        """What arrives within `seconds`, in the order of connection."""
        ready = {key.fileobj for key, _ in self._selector.select(max(0, seconds))}
        arrivals = []
        if self._server in ready:
            ready.update(self._accept())
        for connection, state in list(self._connections.items()):
            if connection in ready:
                arrivals += [Received(frame, state.pid) for frame in self._read(connection, state)]
            elif time.monotonic() - state.heard_at > SILENCE_SECONDS:
                self._drop(connection)
        while len(self._connections) > _CONNECTION_LIMIT:
            self._drop(min(self._connections, key=lambda connection: self._connections[connection].heard_at))
        return arrivals

    def drain(self) -> list[Received]:
        """All that has been written so far."""
        return self.poll(0)

    def wake(self) -> None:
        """End another thread's `poll`."""
        listens(0, self.path)

    def close(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path)
        for connection in list(self._connections):
            self._drop(connection)
        self._selector.close()
        self._server.close()

    def _accept(self) -> list[socket.socket]:
        accepted: list[socket.socket] = []
        with suppress(BlockingIOError, ConnectionAbortedError):
            while len(accepted) < _CONNECTION_LIMIT // 4:
                connection, _ = self._server.accept()
                pid, uid = _peer(connection)
                if uid != _UID:
                    connection.close()
                    continue
                connection.setblocking(False)
                self._connections[connection] = _Connection(pid)
                self._selector.register(connection, selectors.EVENT_READ)
                accepted.append(connection)
        return accepted

    def _read(self, connection: socket.socket, state: _Connection) -> list[Frame]:
        # One read a poll: a session waits for the close, so it is still there while its frame is handled.
        try:
            data = connection.recv(1 << 18)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        frames = state.parser.feed(data or b"\n")
        state.heard_at = time.monotonic()
        if not data or state.parser.overflowed:
            self._drop(connection)
        return frames

    def _drop(self, connection: socket.socket) -> None:
        del self._connections[connection]
        self._selector.unregister(connection)
        connection.close()
