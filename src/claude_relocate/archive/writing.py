"""Writes sessions into the archive, each as a bundle of its own, on all cores."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import batched, chain
from pathlib import Path
from typing import NamedTuple

from claude_relocate.archive.states import keep
from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.catalogue.index import Transcript
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths, entries_by_session, guess_project, stored_session
from claude_relocate.errors import RelocateError, describe
from claude_relocate.files.threads import Background
from claude_relocate.files.workers import WRITE_COST, Share, in_processes
from claude_relocate.state import session_files
from claude_relocate.transfer.members import Collector

# In each process, since much of the time goes to waiting for the disk.
_WRITERS = 2
# After an interruption, no more than this many sessions are written a second time.
_ROUND = 400


class Written(NamedTuple):
    """A session that is durably archived, with the size of the transcript that was taken."""

    transcript: Transcript
    project: str
    size: int


def write_sessions(
    profile: Profile,
    archive: ArchiveFolder,
    transcripts: list[Transcript],
    on_error: Callable[[str], None],
    progress: Callable[[int, int], None] | None,
) -> Iterator[Written]:
    archive.make_folder()
    writer, total, done = _Writer(profile, archive), sum(transcript.size for transcript in transcripts), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(min(done, total - 1), total)

    for chosen in batched(transcripts, _ROUND, strict=False):
        work = partial(writer.write_share, chosen, advance)
        for result in chain.from_iterable(in_processes(work, [one.size + WRITE_COST for one in chosen])):
            if isinstance(result, str):
                on_error(result)
            else:
                yield result
    if progress:
        progress(total, total)


class _Writer:
    def __init__(self, profile: Profile, archive: ArchiveFolder) -> None:
        self._archive, self._files, self._known = archive, session_files(profile), KnownPaths(profile)
        self._entries_in = cache(entries_by_session)

    def write_share(
        self, chosen: Sequence[Transcript], advance: Callable[[int], None], share: Share
    ) -> list[Written | str]:
        futures = []
        with closing(Background(_WRITERS, 2 * _WRITERS, waits=True)) as writers:
            for number in chain.from_iterable(share.batches):
                futures.append(writers.submit(self._attempt, chosen[number]))
                if not share.parent:  # all go at about the same pace
                    advance(chosen[number].size * share.processes)
        return [future.result() for future in futures]

    def _attempt(self, transcript: Transcript) -> Written | str:
        """One session's failure is told and passed over. A full disk would fail them all."""
        try:
            return self._write(transcript)
        except RelocateError as error:
            return f"could not archive {transcript.file}: {error.message}"
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                raise
            return f"could not archive {transcript.file}: {describe(error)}"

    def _write(self, transcript: Transcript) -> Written:
        folder = os.path.dirname(transcript.file)
        session = stored_session(Path(folder), transcript.id, self._entries_in(folder).get(transcript.id, []))
        if not session:
            raise RelocateError("it is gone")
        project = session.owner or guess_project(folder, self._known)
        # Only what the clean-up deletes. Restoring old memory, prompts or settings would undo later edits.
        collector = Collector(self._files, for_archive=True)
        collector.add_session(session, project)
        if not collector.sessions:
            raise RelocateError(f"its records name the invalid folder {project!r}")
        contents = collector.finish()
        keep(self._archive, session.id, contents)
        return Written(transcript, contents.manifest.projects[0].path, contents.manifest.files[0].size)
