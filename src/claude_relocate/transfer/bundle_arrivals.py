"""A checked bundle's sessions as they arrive here: mapped, screened, and safe from the clean-up."""

import os
import time
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from claude_relocate.bundle.format import File, Manifest, ProjectRole, part_of
from claude_relocate.changes.plan import Edit, Plan
from claude_relocate.claude.layout import retention
from claude_relocate.claude.layout.memory import memory_owner, usual_memory_folder
from claude_relocate.claude.layout.projects import transcripts_in
from claude_relocate.claude.layout.session import JOB_STATE, TRANSCRIPT, Area, Part, Role, temporary_root
from claude_relocate.claude.layout.session_files import is_users_own
from claude_relocate.claude.paths.editor import Editor
from claude_relocate.claude.paths.places import Form, form_in_folder
from claude_relocate.claude.paths.rewriter import Rewriter
from claude_relocate.claude.paths.screening import Screen
from claude_relocate.claude.transcript import overlap
from claude_relocate.errors import Refused
from claude_relocate.files.blocks import blocks_of, joined, whole_lines
from claude_relocate.files.decoding import parse_document
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.sessions import ArrivingSession, Filed
from claude_relocate.transfer.destination import Destination

_MOST_DOCUMENT_BYTES = 16 << 20


class Readable(Protocol):
    """A bundle, or what stands for one."""

    manifest: Manifest
    checked: dict[str, None]

    def lines(self, file: File, /) -> Iterator[bytes]: ...


class BundleArrivals:
    def __init__(
        self,
        plan: Plan,
        bundle: Readable,
        destination: Destination,
        *,
        vouched: bool,
        rewrite_paths: bool = False,
        is_own: bool = False,
    ) -> None:
        """A bundle that `is_own` came out of this very profile, so even the files that we do not know go back."""
        self._plan, self._profile, self.bundle, self.destination = plan, plan.profile, bundle, destination
        self._vouched, self._rewrite_paths, self._is_own = vouched, rewrite_paths, is_own
        self.origin = "".join(filter(str.isprintable, bundle.manifest.host))[:64] or "elsewhere"
        self.editor = Editor(destination.rebase, importing=True)
        self.screens = [self._screen(number) for number in range(len(destination.projects))]
        self._now = time.time_ns()
        plan.findings += [bundle.checked, self.editor.remarks]
        plan.findings += [found for screen in self.screens for found in (screen.grants, screen.remarks)]

    def session(self, project: int, session: str, files: list[File]) -> ArrivingSession:
        main = next((file for file in files if part_of(file) == TRANSCRIPT), None)
        return ArrivingSession(
            main.base.session if main and main.base else session,
            self.destination.projects[project],
            self.destination.folders[project],
            self.destination.memory(project),
            self.origin,
            partial(self.transcript, main) if main else None,
            partial(self.other_files, [file for file in files if file is not main], has_transcript=bool(main)),
            main.base.name if main and main.base else None,
            main.tasks if main else None,
        )

    def file(self, file: File, form: Form = Form.OTHER, session: str = "") -> Arrival:
        """A member as it is."""
        is_kept = file.mtime_ns >= self._expiring or (part_of(file).role is ProjectRole.MEMORY and file.mtime_ns > 0)
        mtime_ns = self._fresh_mtimes.get(file.name) or (min(file.mtime_ns, self._now) if is_kept else self._now)
        mode = file.mode & 0o755 | 0o600
        return Arrival(partial(self.bundle.lines, file), file.size, mode, mtime_ns, form, session=session)

    @cached_property
    def _expiring(self) -> int:
        lifetime = retention.lifetime(self._profile, self.destination.projects)
        return self._now - int((lifetime - retention.SOON) * 1e9)

    @cached_property
    def _fresh_mtimes(self) -> dict[str, int]:
        """If the clean-up would soon take one of a project's sessions, all get new mtimes, so their order holds."""
        transcripts = [file for file in self.bundle.manifest.files if part_of(file) == TRANSCRIPT]
        mtimes: dict[str, int] = {}
        for project in {file.project for file in transcripts if file.mtime_ns < self._expiring}:
            own = sorted((file for file in transcripts if file.project == project), key=lambda file: -file.mtime_ns)
            # A later session that is already here stays the one that `--continue` picks.
            folder = self.destination.folders[project]
            here = max((one.stat().st_mtime_ns for one in transcripts_in(folder)), default=0) if folder.is_dir() else 0
            start = min(here, self._now) if here > max(own[0].mtime_ns, self._expiring) else self._now
            mtimes |= {file.name: start - rank * 10**9 for rank, file in enumerate(own, 1)}
        return mtimes

    def _screen(self, project: int) -> Screen:
        folders = self.destination.folders_of(project)
        owners = [*folders, memory_owner(folders[0])]
        own = [self._profile.plans, *(usual_memory_folder(self._profile, owner) for owner in owners)]
        return Screen(
            self.destination.rebase,
            importing=True,
            vouched=self._vouched,
            folders=folders,
            own=list(map(os.path.realpath, own)),
            sealed=list(map(os.path.realpath, self._profile.own_paths)),
        )

    def transcript(self, file: File, session: str) -> Arrival:
        self.screens[file.project].may_join(self.destination.target(file, session))
        renamed = {file.session: session} if session != file.session else None
        arrival = replace(self.file(file, Form.TRANSCRIPT, session), edit=self.rewriter(file.project, renamed))
        return self._completed(file, arrival) if file.base else arrival

    def rewriter(self, project: int, renamed: dict[str, str] | None) -> Edit:
        rewriter = Rewriter(self.screens[project], conversation=self._rewrite_paths, session_ids=renamed)
        self._plan.rewriters.append(rewriter)
        return rewriter

    def _completed(self, file: File, ending: Arrival) -> Arrival:
        """A transcript of which only the end was sent, made whole with the start that is here."""
        assert file.base
        path = self.destination.target(file, file.base.session)
        present = overlap.read_chain(blocks_of(path)) if path.is_file() else overlap.RecordChain()
        if not 0 < file.base.records <= len(present.ends) or present.digest(file.base.records) != file.base.digest:
            raise Refused(f"session {file.base.session} changed during the transfer", hint="run this command again")
        size = present.ends[file.base.records - 1]
        return replace(
            ending, read=lambda: whole_lines(joined(blocks_of(path, size=size), ending.content())), edit=None
        )

    def other_files(self, files: list[File], filed: Filed, *, has_transcript: bool) -> Iterator[tuple[Part, Arrival]]:
        for file in files:
            part = part_of(file)
            if not isinstance(part, Part):
                continue
            # Without its transcript, nothing shows that it is the same session as one here that has this ID.
            if not has_transcript and part.role.area is not Area.FOLDER:
                continue
            if self._may_arrive(file, part, filed) and (arrival := self._other_file(file, part, filed)):
                yield part, arrival

    def _may_arrive(self, file: File, part: Part, filed: Filed) -> bool:
        screen, target = self.screens[file.project], self.destination.target(file, filed.id)
        if part.role.is_unknown:
            if not self._is_own:
                self._plan.notes.append(f"{file.name} is left out: an import writes only to the places that it knows.")
            return self._is_own and not os.path.lexists(target)
        if part.role is Role.JOB:
            is_new = filed.id == file.session and not target.parent.exists()
            return is_new and screen.grant(f"the background job {target.parent.name}")
        if part.role is Role.MOD:
            return screen.grant(f"the mod {part.name.partition('/')[0]}, which runs in session {filed.id}")
        if part.role.area is Area.TEMPORARY and not is_users_own(temporary_root()):
            self._plan.notes.append(f"{file.name} is left out: {temporary_root()} is not a folder of your own.")
            return False
        return True

    def _other_file(self, file: File, part: Part, filed: Filed) -> Arrival | None:
        if file.is_transcript:
            return self.transcript(file, filed.id)
        arrival, target = self.file(file, session=filed.id), self.destination.target(file, filed.id)
        if part == Part(Role.JOB, JOB_STATE):
            return replace(arrival, edit=self.editor.for_document(Form.JOB, target))
        form = form_in_folder(part.path_in_area(file.session)) if part.role is Role.SIDE_FILE else Form.OTHER
        screen = self.screens[file.project]
        if form.is_session_document and self._is_document(file):
            return replace(arrival, edit=screen.for_document(form, target))
        if form is Form.SUBAGENT and not screen.grant(f"{file.name}, which cannot be screened"):
            return None
        return arrival

    def _is_document(self, file: File) -> bool:
        """Whether it can be screened. The client's parser may take what ours does not."""
        if file.size > _MOST_DOCUMENT_BYTES:
            return False
        content = b"".join(self.bundle.lines(file))
        try:
            parse_document(content, Path(file.name))
        except Refused:
            return False
        return True
