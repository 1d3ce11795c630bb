"""A throwaway machine, and small tools for checking what happens in it."""

import base64
import json
import os
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from pathlib import Path

import pytest

from claude_relocate.claude.layout.profile import Profile

from .in_process import run_in_process
from .needs import LACKING, WINDOWS, need

_SYSTEM_TEMP = "/tmp" if os.name == "posix" else tempfile.gettempdir()  # short, since socket paths are limited
_SYSTEM_PATH = os.environ.get("PATH", os.defpath)
_WINDOWS_VARIABLES = "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "USERNAME"
_WINDOWS = {name: os.environ[name] for name in _WINDOWS_VARIABLES if WINDOWS and name in os.environ}
_FOLDERS = [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
_FOLDERS += [os.path.join(_WINDOWS["SYSTEMROOT"], "System32")] if WINDOWS else os.defpath.split(os.pathsep)
_FOLDERS += [os.path.dirname(found) for tool in ("git", "tmux", "ssh", "pwsh") if (found := shutil.which(tool))]


def require(*names):
    """The path of the first of these programs that is installed. Without one, the test is skipped."""
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join([_SYSTEM_PATH, "/usr/sbin"])):
            return found
    return pytest.skip(LACKING + names[0])


def eventually(check, what="the condition", seconds=60):
    """Wait for `check()` to be true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.05)
    return value


def in_rule(path):
    """A path as a permission rule for files spells it: //srv/app, or //c/srv/app."""
    return f"//{path.drive[0].lower()}{path.as_posix()[2:]}" if WINDOWS else f"/{path}"


def in_json(path):
    """A path as it stands inside a JSON string, where backslashes are doubled."""
    return json.dumps(str(path), ensure_ascii=False)[1:-1]


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class World:
    def __init__(self, user="dev", spares_processes=False):
        self.spares_processes = spares_processes
        self.root = Path(tempfile.mkdtemp(prefix="cr", dir=_SYSTEM_TEMP)).resolve()
        self.home, self.temp, self.sockets, self.bin = (self.root / name for name in (user, "tmp", "run", "bin"))
        for folder in self.home, self.temp, self.sockets, self.bin:
            folder.mkdir(mode=0o700)
        self.environment = {
            **_WINDOWS,
            **dict.fromkeys(["HOME", "USERPROFILE"], str(self.home)),
            **dict.fromkeys(["TMPDIR", "TEMP", "TMP", "CLAUDE_CODE_TMPDIR"], str(self.temp)),
            **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "Test"),
            **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "test@example.invalid"),
            "GIT_ALLOW_PROTOCOL": "file",
            "XDG_RUNTIME_DIR": str(self.sockets),
            "PATH": os.pathsep.join(dict.fromkeys([str(self.bin), *_FOLDERS])),
            "CLAUDE_RELOCATE_DEBUG": "1",  # so that an unforeseen error shows as a traceback, and fails the test
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        if WINDOWS:
            self.environment["APPDATA"] = str(self.home / "AppData" / "Roaming")
            self.environment["LOCALAPPDATA"] = str(self.home / "AppData" / "Local")
        else:
            self.environment["SHELL"] = "/bin/bash"

    @property
    def profile(self):
        profile = Profile(self.home / ".claude")
        profile.home, profile.is_default = self.home, True
        return profile

    def cli(self, *arguments, code=0, cwd=None, input="", env=None):
        """Run the real command and check its exit code. `code=None` accepts any."""
        words = list(map(str, arguments))
        data = input.encode(errors="surrogateescape")  # as text, Windows would change its line ends
        options = {"cwd": cwd or self.home, "env": self.environment | (env or {}), "input": data}
        is_plain = env is None and {"resume", "run", "-h"}.isdisjoint(words)
        if self.spares_processes and is_plain and threading.current_thread() is threading.main_thread():
            done = run_in_process(words, **options)
        else:
            command = [sys.executable, "-m", "claude_relocate", *words]
            done = subprocess.run(command, capture_output=True, timeout=180, **options)
        out, err = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
        assert "Traceback" not in err, err
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{out}\n{err}"
        return Result(done.args, done.returncode, out, err)

    def install(self, name, script):
        """Put a Python script on the PATH, as a stand-in for a program."""
        source = self.bin / f"{name}-stand-in.py"
        source.write_text(f"import sys; sys.stdout.reconfigure(newline=chr(10))\n{script}", "utf-8")
        if WINDOWS:
            (self.bin / f"{name}.cmd").write_text(f'@"{sys.executable}" "%~dp0{source.name}" %*\n', "utf-8")
        else:
            (self.bin / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{source}" "$@"\n', "utf-8")
            (self.bin / name).chmod(0o755)

    def paste(self, line):
        """Run a command line that the tool has printed, in this system's usual shell."""
        if WINDOWS:
            script = base64.b64encode(f"{line}; exit $LASTEXITCODE".encode("utf-16-le")).decode()
            shell = [require("pwsh"), "-NoProfile", "-NonInteractive", "-EncodedCommand", script]
        else:
            shell = ["sh", "-c", line]
        console = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # without one, PowerShell does nothing under Wine
        options = {"cwd": self.home, "env": self.environment, "creationflags": console}
        return subprocess.run(shell, input=b"", capture_output=True, timeout=180, **options)

    def git(self, folder, *arguments):
        need("git")
        command = [require("git"), "-C", str(folder), *map(str, arguments)]
        return subprocess.run(command, env=self.environment, check=True, capture_output=True, text=True).stdout

    def snapshot(self):
        """Every folder, byte, mode, mtime and link in the home, but for the tool's own state and backups."""
        found = {}
        for folder, folders, files in os.walk(self.home):
            if folder == str(self.home / ".claude"):
                folders[:] = [name for name in folders if name not in ("relocate", "backups")]
            for name in folders + files:
                path = Path(folder, name)
                status = path.lstat()
                if path.is_symlink():
                    entry = ("link", os.readlink(path))
                elif stat.S_ISREG(status.st_mode):
                    entry = (path.read_bytes(), status.st_mode, status.st_mtime_ns)
                else:
                    entry = ("folder", status.st_mode)
                found[path.relative_to(self.home).as_posix()] = entry
        return found

    def remove(self):
        for folder, folders, files in os.walk(self.root):
            # Windows deletes no read-only file.
            for path in (Path(folder, name) for name in (folders + files if WINDOWS else folders)):
                if not path.is_symlink():
                    os.chmod(path, 0o700)  # Wine refuses `Path.chmod` for a read-only file
        shutil.rmtree(self.root, ignore_errors=True)
