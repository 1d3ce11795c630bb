"""Starts a sync in a process of its own. The hooks import this module, so it imports next to nothing."""

import os
import subprocess
import sys
from collections.abc import Mapping

# The hidden options of `sync`. Of those that hooks start, one runs and one waits; the rest end at once.
BY_HOOK = "--by-hook"
AFTER_END = "--after-end"
AT_ONCE = "--at-once"


def start_sync(*options: str, environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """It outlives this process, and keeps none of its streams open."""
    command = [sys.executable, "-m", "claude_relocate", "sync", BY_HOOK, *options]
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        command,
        cwd=os.path.dirname(sys.executable),  # `-m` imports from there, so it must not be a stranger's project
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
