"""Large jobs are shared among processes. The result is that of one process, whatever becomes of a worker."""

import _thread
import errno
import io
import itertools
import os
import signal
import tarfile
import threading
import time
from contextlib import suppress

import psutil
import pytest

from claude_relocate import (
    Refused,
    RelocateError,
    archive_sessions,
    find_session,
    import_archive,
    move,
    render_conversation,
    restore_session,
    search_sessions,
    undo,
)
from claude_relocate.changes.recovery import recover
from claude_relocate.changes.staging import Stage
from claude_relocate.files import threads, workers
from claude_relocate.files.tarball import TarWriter
from claude_relocate.sessions.read import Selection, open_conversation
from claude_relocate.sessions.render import render_in_pieces
from claude_relocate.state import state_folder

from support.archives import checkpoint, exported, members
from support.crashing import strike_at
from support.samples import add_session, line
from support.transcripts import Script

pytestmark = [pytest.mark.needs("fork"), pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")]


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_PER_WORKER", 1)
    monkeypatch.setattr(threads, "CORES", 3)
    monkeypatch.setattr("claude_relocate.bundle.reading._CHECKED_AT_ONCE", 0)


@pytest.fixture
def transcripts(profile):
    return [add_session(profile, "/w/old", *["prompt"] * (1 + 40 * number)) for number in range(8)]


class Staging:
    """Makes this process slow, so that workers get their share, and runs `in_worker` before each of their steps."""

    def __init__(self, monkeypatch, world):
        self.in_worker, self._log, parent, prepare = lambda: None, world.temp / "pids", os.getpid(), Stage.prepare

        def slowly(*arguments):
            with self._log.open("a") as log:
                print(os.getpid(), file=log)
            if os.getpid() != parent:
                self.in_worker()
            deadline = time.monotonic() + 5
            while len(self.pids) < 2 and time.monotonic() < deadline:
                time.sleep(0.005)
            prepare(*arguments)

        monkeypatch.setattr(Stage, "prepare", slowly)

    @property
    def pids(self):
        return set(self._log.read_text().split())


@pytest.fixture
def staging(monkeypatch, world):
    return Staging(monkeypatch, world)


def test_a_move_and_its_undo(transcripts, staging, profile, world):
    before, originals = world.snapshot(), {path.name: path.read_bytes() for path in transcripts}
    progress = []
    outcome = move("/w/old", "/w/new", progress=lambda done, total: progress.append(done / total))
    assert len(staging.pids) > 1
    assert progress == sorted(progress) and progress[-1] == 1
    moved = {path.name: path.read_bytes() for path in profile.folder("/w/new").iterdir()}
    assert moved == {name: content.replace(b"/w/old", b"/w/new") for name, content in originals.items()}
    assert outcome.totals["session lines"] == sum(content.count(b"\n") for content in moved.values())
    with tarfile.open(outcome.backup) as backup:
        saved = {os.path.basename(member.name): backup.extractfile(member).read() for member in backup}
    assert originals.items() <= saved.items()
    assert list(profile.backups.iterdir()) == [outcome.backup]
    undo()
    assert world.snapshot() == before


@pytest.mark.parametrize("source", [bytes, "file", "stream"])
def test_an_import_lists_what_each_worker_withheld(transcripts, staging, there, source):
    for number, transcript in enumerate(transcripts):
        with transcript.open("ab") as file:
            file.write(line(checkpoint(f"/etc/file{number}")) + line(checkpoint(f"{there.profile.root}/{number}")))
    data = exported("/w/old")
    (there.temp / "a.tar.gz").write_bytes(data)
    sources = {bytes: data, "file": there.temp / "a.tar.gz", "stream": io.BufferedReader(io.BytesIO(data))}
    imported = import_archive(sources[source], to="/w/new", profile=there.profile)
    assert len(staging.pids) > 1
    expected = [f"a checkpoint that lets /rewind write {os.path.realpath('/etc')}/file{n}" for n in range(8)]
    assert [grant for grant in imported.grants if "checkpoint" in grant] == expected
    assert sum("must not change the profile" in note for note in imported.notes) == 8
    for transcript in transcripts:
        arrived = (there.profile.folder("/w/new") / transcript.name).read_bytes().splitlines()
        assert arrived[:-2] == transcript.read_bytes().replace(b"/w/old", b"/w/new").splitlines()[:-2]
        assert b"/etc/" not in arrived[-2]


def test_a_forged_member_is_refused_whichever_process_reads_it(transcripts, staging, there):
    add_session(there.profile, "/w/old", "mine")
    original, before = members(exported("/w/old")), there.snapshot()
    for transcript in transcripts:
        tar = TarWriter(forged := io.BytesIO())
        for name, content in original.items():
            tar.add(name, len(content), [content.replace(b'"ack"', b'"no!"') if transcript.name in name else content])
        tar.finish()
        with pytest.raises(Refused, match="altered"):
            import_archive(forged.getvalue(), profile=there.profile)
        assert there.snapshot() == before


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "a file")


@pytest.mark.parametrize(
    ("failure", "message"),
    [(fill_the_disk, "a file: No space left"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "worker process")],
)
def test_a_worker_that_fails_changes_nothing(transcripts, staging, profile, world, failure, message):
    before, staging.in_worker = world.snapshot(), failure
    with pytest.raises(RelocateError, match=message) as raised:
        move("/w/old", "/w/new")
    assert raised.value.state == "Nothing was changed."
    assert world.snapshot() == before
    assert not list(profile.backups.iterdir())


def test_ctrl_c_ends_the_workers_and_changes_nothing(transcripts, staging, profile, world):
    def interrupt_once_and_linger():
        with suppress(FileExistsError):
            (world.temp / "interrupted").mkdir()
            os.kill(os.getppid(), signal.SIGINT)
        time.sleep(60)

    before, staging.in_worker = world.snapshot(), interrupt_once_and_linger
    with pytest.raises(KeyboardInterrupt):
        move("/w/old", "/w/new")
    assert not any(psutil.pid_exists(int(pid)) for pid in staging.pids - {str(os.getpid())})
    assert world.snapshot() == before
    assert not list(profile.backups.iterdir())


def test_ctrl_c_during_a_fork_is_not_lost(transcripts, world):
    """Python ignores what a fork's hooks raise. No mask prevents that, if a library's thread takes the signal."""
    once, before, handler = [_thread.interrupt_main], world.snapshot(), signal.getsignal(signal.SIGINT)
    os.register_at_fork(after_in_parent=lambda: once and (once.pop()(), time.sleep(0.01)))
    with pytest.raises(KeyboardInterrupt):
        move("/w/old", "/w/new")
    assert world.snapshot() == before and signal.getsignal(signal.SIGINT) is handler


@pytest.mark.slow
def test_a_kill_while_workers_run_leaves_nothing_behind(transcripts, profile, world, monkeypatch):
    before, prepare = world.snapshot(), Stage.prepare

    def move_and_die(steps):
        parent, count = os.getpid(), itertools.count()

        def prepare_or_die(*arguments):
            if os.getpid() == parent and next(count) == steps:
                os.kill(parent, signal.SIGKILL)
            time.sleep(0.1)  # so that the workers outlive it
            prepare(*arguments)

        monkeypatch.setattr(Stage, "prepare", prepare_or_die)
        move("/w/old", "/w/new")

    for steps in 0, 1:
        assert strike_at(10**6, lambda steps=steps: move_and_die(steps))
        assert recover(profile)
        time.sleep(0.4)  # long enough for a worker to write, if one were left
        assert world.snapshot() == before
        assert not list(profile.backups.glob("*"))


@pytest.mark.parametrize("read_at_once", [1, 1 << 30])
def test_a_search(profile, home, monkeypatch, read_at_once):
    monkeypatch.setattr("claude_relocate.catalogue.index._READ_AT_ONCE", read_at_once)
    scripts = [Script(profile, home / f"p{number // 3}").turn(f"said{number % 2}") for number in range(6)]
    scripts[0].tool("Bash", {}, "said1")
    for _ in "reading", "from the index":
        found = [hit.id for hit in search_sessions("said1", tools=True)]
        assert sorted(found) == sorted(script.id for script in [scripts[0], *scripts[1::2]])
    assert len(list(state_folder(profile).glob("index/words.*/*"))) == 2


def test_a_page_made_turn_by_turn_is_the_same(profile, home):
    script = Script(profile, home)
    for number in range(12):
        script.turn(f"prompt {number}", f"**answer** {number}")
        for _ in range(number % 4):
            script.tool("Bash", {"command": "ls"}, "a <b>")
    with open_conversation(find_session(script.id), Selection()) as reading:
        assert len(reading.turns()) == 12
        assert "".join(render_in_pieces(reading, "html")) == render_conversation(reading.whole(), "html")


def test_a_name_is_found_in_any_folder_also_after_it_has_changed(profile, home):
    scripts = [Script(profile, home / str(number)).turn("go").name(f"task-{number}") for number in range(9)]
    assert [find_session(f"task-{number}").id for number in range(9)] == [script.id for script in scripts]
    scripts[7].name("renamed")
    assert find_session("renamed").id == scripts[7].id
    with pytest.raises(RelocateError, match="no session"):
        find_session("task-7")


def test_archiving(transcripts, profile):
    assert sorted(archive_sessions(None).written) == sorted(path.stem for path in transcripts)
    assert archive_sessions(None).unchanged == len(transcripts)
    for transcript in transcripts:
        content = transcript.read_bytes()
        transcript.unlink()
        restore_session(transcript.stem)
        assert transcript.read_bytes() == content


def pids_of_jobs():
    return workers.share_out(lambda _: time.sleep(0.05) or os.getpid(), range(9), [1] * 9)


def test_a_program_with_threads_is_never_forked():
    assert len(set(pids_of_jobs())) > 1
    thread = threading.Thread(target=(stop := threading.Event()).wait)
    thread.start()
    pids = pids_of_jobs()
    stop.set()
    thread.join()
    assert pids == [os.getpid()] * 9


def test_where_no_process_can_be_started_this_one_does_it_all(monkeypatch):
    monkeypatch.setattr(os, "fork", fill_the_disk)
    assert pids_of_jobs() == [os.getpid()] * 9


def test_no_worker_or_descriptor_is_left():
    descriptors = len(os.listdir("/dev/fd"))
    for pid in set(pids_of_jobs()) - {os.getpid()}:
        with pytest.raises(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
    assert len(os.listdir("/dev/fd")) == descriptors
