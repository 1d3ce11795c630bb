"""Runs this tool on another machine through the user's own `ssh`, with a stream each way."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from claude_relocate.claude.layout.profile import VARIABLE
from claude_relocate.errors import Refused, RelocateError, UsageError
from claude_relocate.files.programs import find_program

# Login scripts may print first, so the far side marks where its own output begins.
_GREETING = b"claude-relocate link 1\n"
_REMARK = re.compile(rb"\[([\w ]*)\] " + _GREETING)
_USAGE_ERROR = 2
_COMMAND_NOT_FOUND = 127
_CLOSING_SECONDS = 5
# pipx and uv install into a folder that a non-interactive shell often lacks.
_LAUNCHER = 'PATH="$PATH:$HOME/.local/bin"; exec "$@"'
_OPTIONS = (
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    # What a host's entry sets up for logins is in the way of a plain stream, so `scp` turns it off too.
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
)


class LinkError(RelocateError):
    """The other machine could not be reached, or the connection broke."""


class Link(NamedTuple):
    reader: IO[bytes]
    writer: IO[bytes]
    # What the far side gave to `accept`. 0.2.0 gives nothing.
    remark: str = ""


def command_line(host: str, arguments: Sequence[str]) -> list[str]:
    """The local command. `ssh` hands its last word to a shell, so every part of that is quoted."""
    if not host or host.startswith("-") or not all(c.isalnum() or c in "@.-_:[]%/+" for c in host):
        raise UsageError(f"{host!r} is not a host name", hint="use HOST or USER@HOST, as you would with ssh")
    ssh = words_of("CLAUDE_RELOCATE_SSH") or ["ssh"]
    tool = words_of("CLAUDE_RELOCATE_REMOTE") or ["claude-relocate"]
    options = ["-T", *(word for option in _OPTIONS for word in ("-o", option))]
    if not os.isatty(2):
        options += ["-o", "BatchMode=yes"]
    return [*ssh, *options, "--", host, shlex.join(["sh", "-c", _LAUNCHER, "sh", *tool, *arguments])]


def words_of(variable: str, platform: str = sys.platform) -> list[str]:
    """A variable's value as a command. On Windows, a backslash is part of a path."""
    words = shlex.shlex(os.environ.get(variable, ""), posix=True)
    words.whitespace_split, words.commenters = True, ""
    if platform == "win32":
        words.escape = ""
    try:
        return list(words)
    except ValueError as error:
        raise UsageError(f"{variable} cannot be read as a command: {str(error).lower()}") from None


@contextmanager
def connect(host: str, arguments: Sequence[str]) -> Iterator[Link]:
    """Run `claude-relocate ARGUMENTS` on `host`; that command must call `accept`.

    An EOFError or ConnectionError in the block becomes a LinkError with what the other side last said.
    """
    command = command_line(host, arguments)
    if not (program := find_program(command[0])):
        raise RelocateError(f"{command[0]} is not installed", hint="install OpenSSH's client")
    # `SendEnv` could pass it on, and this machine's profile is not the other's.
    environment = {name: value for name, value in os.environ.items() if name != VARIABLE}
    with tempfile.TemporaryFile() as complaints:
        process = subprocess.Popen(
            [program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints, env=environment
        )
        assert process.stdin and process.stdout
        greeted = False
        try:
            try:
                greeting = next((line for line in process.stdout if line.endswith(_GREETING)), None)
                if greeting is None:
                    raise EOFError
                greeted, remark = True, _REMARK.search(greeting)
                yield Link(process.stdout, process.stdin, remark[1].decode() if remark else "")
            finally:
                _close(process)
        except EOFError, ConnectionError:
            complaints.seek(0)
            said = complaints.read()[-2000:].decode(errors="replace").strip()
            raise _failure(host, process.returncode, greeted, said) from None


def accept(remark: str = "") -> Link:
    """The far end of `connect`."""
    sys.stdout.buffer.write(f"[{remark}] ".encode() + _GREETING)
    sys.stdout.buffer.flush()
    return Link(sys.stdin.buffer, sys.stdout.buffer)


def too_old(host: str) -> Refused:
    return Refused(f"claude-relocate on {host} is older than this one", hint=f"upgrade it on {host}")


def _close(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.close()
    try:
        process.wait(_CLOSING_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    process.stdout.close()


def _failure(host: str, exit_code: int, greeted: bool, said: str) -> RelocateError:
    if exit_code == _COMMAND_NOT_FOUND and not greeted:
        return RelocateError(
            f"claude-relocate is not installed on {host}",
            hint="put a clone of the project there and run: pipx install ./claude-relocate "
            "(or set CLAUDE_RELOCATE_REMOTE to the command's path there)",
        )
    if exit_code == _USAGE_ERROR and not greeted and "No such option" in said:
        return too_old(host)
    what = f"the connection to {host} broke" if greeted else f"could not start claude-relocate on {host}"
    return LinkError(f"{what}: {said}" if said else what, hint=f"check `ssh {host}`, then run this command again")
