"""`move` and `list` beside claudepath, and `move` beside `rg` and its memory limit.

python benchmarks/moving.py [large_project] [small_project] [extremes]
"""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

from claude_relocate.claude.paths import folder_name

from harness import (
    BARE,
    EDITS,
    TOOL,
    WORK,
    Run,
    faster,
    limits,
    make_home,
    medians,
    memory,
    report,
    run,
    settle,
    within,
)

_MOST_CHECKED = 8 << 20
# Like the input, each contender's own code can leave the page cache while another one runs.
_LOAD_CODE = [sys.executable, "-c", "import claudepath.cli, claude_relocate.cli.app, claude_relocate.moving.move"]


def first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline()


def back_and_forth(home: Path, name: str, command, sessions: int):
    """A contender that moves a project to its other name on each call, and checks the result."""
    names = home / "work" / name, home / "work" / f"{name}-renamed"

    def contender() -> Run:
        old, new = names if names[0].exists() else reversed(names)
        old.rename(new)
        settle(home)
        run(home, _LOAD_CODE)
        result = run(home, command(old, new))
        transcripts = list((home / ".claude/projects" / folder_name(str(new))).glob("*.jsonl"))
        assert len(transcripts) == sessions
        for transcript in transcripts:
            content = transcript.read_bytes() if transcript.stat().st_size < _MOST_CHECKED else first_line(transcript)
            assert re.search(rb'"cwd": ?"%s"' % re.escape(bytes(new)), content)
            assert not re.search(rb'"cwd": ?"%s"' % re.escape(bytes(old)), content)
        shutil.rmtree(home / ".claude/backups")
        return result

    return contender


def move(old: Path, new: Path):
    return [TOOL, "move", old, new]


def bare_moves(home: Path, sessions: int):
    def command(edit: str, old: Path, new: Path):
        return [*BARE, edit, "move", home, old, new]

    return [back_and_forth(home, "app", partial(command, edit), sessions) for edit in EDITS]


def listing(home: Path, command, projects: int):
    def contender() -> Run:
        result = run(home, command)
        assert result.output.count(b"/work/") >= projects
        return result

    return contender


def compare_lists(what: str, ours: Path, theirs: Path, projects: int) -> None:
    mine, peer = medians(listing(ours, [TOOL, "list"], projects), listing(theirs, ["claudepath", "list"], projects))
    extra = (mine.seconds - peer.seconds) * 1000
    beside = f"`claudepath list` {peer.seconds:.3f} s"
    report(what, f"{mine.seconds:.3f} s", beside, f"{extra:+.0f} ms", "at most +50 ms", extra <= 50)


def large_project() -> None:
    ours, theirs, bare = (make_home(name, "--mb", 500) for name in ("ours", "theirs", "bare"))
    sessions = len(list(ours.glob(".claude/projects/*/*.jsonl")))
    mine, peer, *least = medians(
        back_and_forth(ours, "app", move, sessions),
        back_and_forth(theirs, "app", lambda old, new: ["claudepath", "remap", old, new, "--yes"], sessions),
        *bare_moves(bare, sessions),
    )
    faster(f"`move`, 500 MB in {sessions} sessions", mine, "`claudepath remap`", peer, 7)
    limits(least, peer)
    memory("the same: memory", mine)
    compare_lists("`list`, the same profile", ours, theirs, 1)


def small_project() -> None:
    home = make_home("ours", "--mb", 1000, "--sessions", 5000, "--projects", 200)
    search = ["rg", "-l", "--hidden", "-F", "/no/such/path", home / ".claude"]
    mine, peer = medians(back_and_forth(home, "app", move, 25), lambda: run(home, search, codes=[1]))
    within("`move`, 5 MB in a 1 GB profile", mine, "`rg -l`", peer, 5)
    compare_lists("`list`, 5,000 sessions", home, home, 200)


def extremes() -> None:
    home = make_home("ours", "--mb", 1, "--sessions", 1)
    (transcript,) = home.glob(".claude/projects/*/*.jsonl")
    start = transcript.read_bytes()
    with transcript.open("ab") as file:
        file.write(b'{"type":"user","message":{"content":"')
        file.writelines([b"a line of output\\n" * 1000] * 2778)
        file.write(b'"},"cwd":"%s/work/app"}\n' % bytes(home))
    memory("`move`, one line of 50 MB", *medians(back_and_forth(home, "app", move, 1)))
    with transcript.open("wb") as file:
        file.writelines([start] * (2 * 10**9 // len(start)))
    memory("`move`, one transcript of 2 GB", *medians(back_and_forth(home, "app", move, 1)))


def main() -> None:
    for part in large_project, small_project, extremes:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
