"""The index: what was read from each transcript, kept until that file changes.

It is a cache. A folder's listing, never the index, says which sessions exist.
"""

import os
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import compress
from stat import S_ISREG
from typing import IO

import msgspec

from claude_relocate.bundle.archived import ArchiveFolder, is_archive, open_archived_transcript
from claude_relocate.catalogue.index_storage import IndexFiles, Stored, decoder, join_ids, pack
from claude_relocate.claude.layout.listing import Listing, list_folder
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import folder_aliases
from claude_relocate.claude.paths import folder_name
from claude_relocate.errors import RelocateError, describe
from claude_relocate.files.change_stamp import stamp_of
from claude_relocate.files.folders import entries_of
from claude_relocate.files.workers import share_out

OnError = Callable[[str], None]

# Before a folder's name, it stands for that project's archived sessions.
_ARCHIVED = "archived"
# The default holds only a line or two.
_BUFFER_SIZE = 1 << 16
# Opening and checking an archive takes about as long as reading this many bytes of a transcript.
_ARCHIVE_COST = 1 << 18
# The same for listing a usual folder.
_LISTING_COST = 200_000
# Rows are stored after about this many bytes, which bounds memory and what an interruption loses.
_READ_AT_ONCE = 1 << 28


class Transcript(msgspec.Struct, gc=False):
    id: str
    file: str
    size: int
    modified: float
    has_side_folder: bool = True
    # Changes with the content. A move keeps the mtime and may keep the size, but not the ctime or the inode.
    stamp: bytes = b""
    # Set if only our archive has it, to its project's present path. `file` is then the archive.
    archived_in: str | None = None
    # Earlier transcripts of the session that Claude Code has put away.
    set_aside: Sequence[str] = ()

    def cost(self, most: int = 0) -> int:
        """The work of reading all of it, or `most` bytes of it, counted in bytes."""
        return min(self.size, most or self.size) if self.archived_in is None else self.size + _ARCHIVE_COST


def open_transcript(file: str) -> IO[bytes]:
    """Every reading of a session's bytes starts here."""
    return open_archived_transcript(file) if is_archive(file) else open(file, "rb", _BUFFER_SIZE)


class Table[T]:
    """One kind of fact about each transcript. `read` is given the row from before the file changed."""

    def __init__(self, name: str, row: type[T], read: Callable[[Transcript, T | None], T], most: int = 0) -> None:
        self.name, self.row, self.read = name, row, read
        # How many bytes of one file `read` needs at most, if not all.
        self.most = most


class Index:
    """One command's view of the profile. With `write=False`, or in a read-only profile, it only reads."""

    def __init__(self, profile: Profile | None, *, write: bool = True, on_error: OnError | None = None) -> None:
        self.profile = profile or Profile()
        # With the links in `projects/` that lead to each folder too.
        self.aliases = folder_aliases(self.profile)
        self.folders = sorted(self.aliases)
        self._report: OnError = on_error or partial(warnings.warn, stacklevel=2)
        self._reported: set[str] = set()
        self._files = IndexFiles(self.profile, write=write)
        self.root = self._files.root
        # Each folder's mtime, from just before it was listed.
        self._listed: dict[str, int] = {}

    def listings(self, folders: list[str] | None = None) -> dict[str, list[Transcript]]:
        """The transcripts in some of the profile's folders, or in all."""
        return {folder: self._transcripts(folder) for folder in (self.folders if folders is None else folders)}

    def everything(self) -> dict[str, list[Transcript]]:
        """The listings of all folders, and of the archive."""
        return self.listings() | self.archived

    @cached_property
    def archived(self) -> dict[str, list[Transcript]]:
        """The sessions that only our archive still has, in a listing for each project."""
        store = ArchiveFolder(self.profile)
        found: dict[str, list[Transcript]] = {}
        try:
            sessions = set(store.ids)
            for folder in self.folders if sessions else ():
                with suppress(OSError):
                    sessions.difference_update(list_folder(folder).transcripts)
            name = cache(lambda project: _ARCHIVED + folder_name(project))
            for session in sorted(sessions):
                try:
                    project, state = store.describe(session)
                except OSError as error:
                    self.pass_over(error)
                    continue
                stamp = f"{state.size} {state.modified} {state.stamp}".encode()
                transcript = Transcript(session, store.path(session), state.size, state.modified, False, stamp, project)
                found.setdefault(name(project), []).append(transcript)
        except OSError as error:
            self.pass_over(error)
        except RelocateError as error:
            self._report(f"the archived sessions are left out: {error.message}; {error.hint}")
        return found

    def _transcripts(self, folder: str) -> list[Transcript]:
        try:
            self._listed[folder] = os.stat(folder).st_mtime_ns
            with entries_of(folder) as entries:
                return self._described(folder, list_folder(folder, entries))
        except OSError as error:
            self.pass_over(error)
            return []

    def _described(self, folder: str, listing: Listing) -> list[Transcript]:
        found, start, others = [], os.path.join(folder, ""), listing.others
        for session, entry in listing.transcripts.items():
            file = start + entry.name
            try:
                status = entry.stat()
                if S_ISREG(status.st_mode):
                    size, modified, stamp = status.st_size, status.st_mtime, stamp_of(file, status)
                    found.append(Transcript(session, file, size, modified, session in others, stamp))
            except OSError as error:
                error.filename = file
                self.pass_over(error)
        for transcript in found if listing.set_aside else ():
            transcript.set_aside = sorted(listing.set_aside.get(transcript.id, ()))
        return found

    def rows[T](self, table: Table[T], listings: dict[str, list[Transcript]]) -> Iterator[tuple[Transcript, T]]:
        """Each transcript with its row, brought up to date. `listings` has all the transcripts of some folders."""
        decode = decoder(table.row)
        outdated: dict[str, dict[str, tuple[bytes, T]]] = {}
        cost = 0
        for folder, transcripts in listings.items():
            stored = self._files.load(table.name, os.path.basename(folder), decode)
            if self._is_current(stored, folder, transcripts):
                yield from zip(transcripts, stored.rows, strict=True)
                continue
            known = outdated[folder] = stored.by_id()
            ids = {transcript.id for transcript in transcripts}
            # Another table may have a session that came and went unseen by this one.
            if stored.listed != self._listed.get(folder, 0) or known.keys() - ids:
                self._files.keep_only(os.path.basename(folder), ids, but_in=table.name)
            cost += sum(transcript.cost(table.most) for transcript in transcripts)
            if cost > _READ_AT_ONCE:
                yield from self._refresh(table, outdated, listings)
                outdated, cost = {}, 0
        yield from self._refresh(table, outdated, listings)
        self._files.sweep({*map(os.path.basename, self.folders), *self.archived})

    def folders_that_may_have[T](self, table: Table[T], is_wanted: Callable[[Transcript, T], bool]) -> list[str]:
        """Those with such a row, and those whose rows are out of date. Many folders are listed on several cores."""
        decode = decoder(table.row)

        def may_have(folder: str) -> bool:
            problems, transcripts = len(self._reported), self._transcripts(folder)
            stored = self._files.load(table.name, os.path.basename(folder), decode)
            is_known = self._is_current(stored, folder, transcripts) and len(self._reported) == problems
            return not is_known or any(map(is_wanted, transcripts, stored.rows, strict=True))

        return list(compress(self.folders, share_out(may_have, self.folders, [_LISTING_COST] * len(self.folders))))

    def _is_current[T](self, stored: Stored[T], folder: str, transcripts: list[Transcript]) -> bool:
        return (
            stored.listed == self._listed.get(folder, 0)
            and stored.stamps == b"\0".join([transcript.stamp for transcript in transcripts])
            and stored.ids == join_ids([transcript.id for transcript in transcripts])
        )

    def _refresh[T](
        self, table: Table[T], outdated: dict[str, dict[str, tuple[bytes, T]]], listings: dict[str, list[Transcript]]
    ) -> Iterator[tuple[Transcript, T]]:
        """Read the transcripts that have changed in these folders, and store the folders' rows."""
        jobs = []
        for folder, known in outdated.items():
            for transcript in listings[folder]:
                stamp, earlier = known.get(transcript.id, (None, None))
                if stamp != transcript.stamp:
                    jobs.append((transcript, earlier))
        results = share_out(partial(_read_row, table.read), jobs, [one.cost(table.most) for one, _ in jobs])
        fresh = {transcript.file: result for (transcript, _), result in zip(jobs, results, strict=True)}
        decode = msgspec.msgpack.Decoder(table.row).decode
        for folder, known in outdated.items():
            rows: dict[str, tuple[bytes, T]] = {}
            for transcript in listings[folder]:
                if isinstance(result := fresh.get(transcript.file), OSError):
                    self.pass_over(result)
                else:
                    rows[transcript.id] = transcript.stamp, decode(result) if result else known[transcript.id][1]
            self._files.store(table.name, os.path.basename(folder), pack(self._listed.get(folder, 0), rows))
            yield from ((one, rows[one.id][1]) for one in listings[folder] if one.id in rows)

    def forget(self, sessions: Collection[str]) -> None:
        """Take these sessions' text out of the index for good, and that of all sessions that no longer exist.

        Call it after their files have changed or gone. What is left of them is read anew when next needed.
        """
        present = {name: {one.id for one in listing} for name, listing in self.archived.items()}
        for folder in self.folders:
            with suppress(OSError):
                present[os.path.basename(folder)] = set(list_folder(folder).transcripts)
        self._files.delete_all_but({name: ids for name, ids in present.items() if ids.isdisjoint(sessions)})

    def pass_over(self, error: OSError) -> None:
        """Report a file that cannot be read, once. One that was deleted since the listing is no fault."""
        if not isinstance(error, FileNotFoundError) and (problem := describe(error)) not in self._reported:
            self._reported.add(problem)
            self._report(f"could not read {problem}")


def forget_in_index(profile: Profile, sessions: Collection[str]) -> None:
    """See `Index.forget`. Files that cannot be read are not reported."""
    Index(profile, on_error=lambda problem: None).forget(sessions)


def _read_row[T](read: Callable[[Transcript, T | None], T], job: tuple[Transcript, T | None]) -> bytes | OSError:
    """Encoded, since a row may hold views of memory that cannot leave a worker."""
    try:
        return msgspec.msgpack.encode(read(*job))
    except OSError as error:
        return error
