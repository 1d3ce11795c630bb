"""The client's program: where it is installed, and its processes, for the sessions that the registry misses."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

from claude_relocate.files.programs import find_program

_PROGRAM = re.compile(r"(^|[\\/])claude(\.exe)?$|[\\/]claude[\\/]versions[\\/][^\\/]+$|claude-code[\\/]cli\.m?js$")
_RUNTIME = re.compile(r"(^|[\\/])(node|bun)(\.exe)?$")
# The native installer's place is often missing from the PATH of a script, and the old one is only an alias.
_USUAL_FOLDERS = ("~/.local/bin", "~/.claude/local")


def find_client() -> str | None:
    return find_program("claude", also_in=map(os.path.expanduser, _USUAL_FOLDERS))


def is_claude(name: str, command_line: Sequence[str]) -> bool:
    """Whether a process is the client: the native program, or the npm package under Node or Bun."""
    programs = [name, *command_line[:1]]
    if command_line and _RUNTIME.search(command_line[0]):
        programs += [word for word in command_line[1:] if not word.startswith("-")][:1]
    return any(_PROGRAM.search(program) for program in programs)


def claude_folders() -> dict[int, str]:
    """The working folder of each client process that this user may inspect, by pid."""
    if not (candidates := _candidates() - {os.getpid()}):
        return {}
    import psutil

    found = {}
    for pid in sorted(candidates):
        try:
            process = psutil.Process(pid)
            if is_claude(process.name(), process.cmdline()):
                found[pid] = process.cwd()
        except psutil.Error, OSError:
            continue
    return found


def _candidates() -> set[int]:
    """Linux shows at a glance which processes cannot be the client, in a fraction of psutil's time."""
    if sys.platform == "linux":
        return {int(name) for name in os.listdir("/proc") if name.isdecimal() and _names_claude(name)}
    import psutil

    return set(psutil.pids())


def _names_claude(pid: str) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/comm", "rb", 0) as name, open(f"/proc/{pid}/cmdline", "rb", 0) as words:
        data = name.read() + words.read()
        return b"claude" in data and any(map(_PROGRAM.search, os.fsdecode(data).replace("\0", " ").split()))
    return False
