"""The command group. Each command lives in its own module, imported on use, as its attribute `command`."""

import errno
import gc
import io
import os
import stat
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from claude_relocate.cli.failures import end_on_signals, explain
from claude_relocate.cli.output import note
from claude_relocate.cli.profile_option import PROFILE_OPTION, add_profile_option
from claude_relocate.errors import RelocateError, describe

SECTIONS = {
    "Projects": ["list", "move", "log", "undo", "doctor"],
    "Other machines": ["sync", "export", "import", "push", "pull"],
    "Sessions": ["sessions", "search", "show", "info", "rename", "branch", "resume", "mcp"],
    "Keeping sessions": ["archive", "restore", "hooks"],
    "Erasing": ["delete", "forget", "scrub"],
    "Running sessions": ["agents", "send", "ask", "wait", "listen", "bridge"],
}
COMMANDS = [name for names in SECTIONS.values() for name in names]
# The far ends of `ssh`.
_HIDDEN = ["serve-transfer", "serve-messaging"]
_INTERRUPTED = 130
_CLOSED_PIPE = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS + _HIDDEN:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        return add_profile_option(import_module(f"claude_relocate.cli.{module}").command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS + _HIDDEN and not ctx.resilient_parsing:
            from difflib import get_close_matches

            if close := get_close_matches(args[0], COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", c.get_short_help_str(66)) for name, c in commands if c])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            note("interrupted")
            ctx.exit(_INTERRUPTED)
        except OSError as error:
            ctx.exit(_end_quietly() if _is_closed_pipe(error) else _report(RelocateError(describe(error))))
        except RelocateError as error:
            ctx.exit(_report(error))
        except click.ClickException, click.Abort, click.exceptions.Exit:
            raise
        except Exception as error:
            if not (explained := explain(error)):
                raise
            ctx.exit(_report(explained))
        finally:
            with suppress(OSError):
                _mention_unfinished()
        return result


def _is_closed_pipe(error: OSError) -> bool:
    if sys.platform == "win32" and error.errno == errno.EINVAL and not (error.filename or error.winerror):
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)  # Windows has no better word for it
    return isinstance(error, BrokenPipeError)


def _end_quietly() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return _CLOSED_PIPE


def _mention_unfinished() -> None:
    """A command that writes has dealt with an interrupted operation by now; the others only say that there is one."""
    from claude_relocate.claude.layout.profile import Profile
    from claude_relocate.state import has_unfinished_operation

    if has_unfinished_operation(Profile()):
        note(
            "note: an operation is unfinished. If it is not still running, the next command that changes the profile, "
            "such as `claude-relocate doctor --fix`, finishes it or takes it back."
        )


def _report(error: RelocateError) -> int:
    note(f"error: {error.message}")
    if error.state:
        note(error.state)
    if error.hint:
        note(f"hint: {error.hint}")
    return error.exit_code


@click.group(
    "claude-relocate",
    cls=_LazyGroup,
    params=[PROFILE_OPTION],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Example:
  claude-relocate move ~/old-name ~/code/new-name

Exit codes: 0 done, 1 failed or nothing found, 2 usage, 3 refused with nothing changed, 4 not yet.""",
)
@click.version_option(package_name="claude-relocate")
def app() -> None:
    """Move, carry, find and message Claude Code sessions."""


def _set_up_streams() -> None:
    for stream in sys.stdin, sys.stdout, sys.stderr:
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if sys.platform == "win32" and not stream.isatty():
            # A pipe or a file would get the system's old code page, which lacks most characters.
            stream.reconfigure(encoding="utf-8", newline=None if stream is sys.stdin else "\n")
        if stream is not sys.stdin:
            stream.reconfigure(errors="backslashreplace")


def run() -> None:
    _set_up_streams()
    end_on_signals()
    try:
        # On Windows, click would take app[1] for a pattern, and $KEY in a message for a variable.
        app(prog_name="claude-relocate", windows_expand_args=False)
    finally:
        gc.freeze()  # or the collector would walk everything on the way out
