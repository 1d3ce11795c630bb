"""Runs claude-relocate or its tests from a clone, on a machine that has only Python 3.14 or later.

    python3 run.py move OLD NEW    any command of the tool
    python3 run.py test            the tests; further arguments go to pytest
    python3 run.py setup           only install what the tests need

The first run installs into `.venv` beside this file.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def pinned_python() -> str:
    """The version for which every library has a wheel. A newer one works too, but needs a compiler."""
    return shutil.which("python" + (ROOT / ".python-version").read_text().strip()) or sys.executable


def install(extra: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / f"installed{extra}"
    # The tests' install holds the tool too.
    if any(path.exists() and path.read_text() == wanted for path in (stamp, VENV / "installed[test]")):
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    steps = [
        [pinned_python(), "-m", "venv", str(VENV)],
        [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extra}"],
        [PYTHON, "-m", "compileall", "-q", "src"],
    ]
    for step in steps:
        if subprocess.call(step, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            sys.exit(f"error: this step failed: {' '.join(step)}")
    stamp.write_text(wanted)


def extra_for(arguments: list) -> str:
    """Only the command that needs an extra installs it, since not every system has wheels for them."""
    after_profile = arguments[2:] if arguments[:1] == ["--profile"] else arguments
    command = next((word for word in after_profile if not word.startswith("-")), "")
    return f"[{command}]" if command in ("sync", "mcp") else ""


def main(arguments: list) -> None:
    if sys.version_info < (3, 14):
        sys.exit("error: claude-relocate needs Python 3.14 or later")
    if arguments[:1] in (["test"], ["setup"]):
        install("[test]")
        if arguments[0] == "setup":
            return
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4", *arguments[1:]]
    else:
        install(extra_for(arguments))
        command = [PYTHON, "-m", "claude_relocate", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
