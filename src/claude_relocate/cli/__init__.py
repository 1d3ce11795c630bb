"""The command line. Commands parse, call the library and print."""

import gc
import os
import sys


def main() -> None:
    # Imports and commands build large trees without cycles, which the collector would only walk again and again.
    gc.set_threshold(250_000)
    # Claude Code takes file names as UTF-8 in every locale.
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Claude Code waits for this one at every start, and importing click alone would take longer than all of it.
    if sys.argv[1:] == ["hooks", "run"]:
        from claude_relocate.hooks.events import run_hook

        return run_hook()
    from claude_relocate.cli.app import run

    run()
