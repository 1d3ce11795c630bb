"""The plan that takes values out of the files that hold them. It is one operation, so a kill leaves all or nothing."""

import io
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from claude_relocate.changes.plan import Edit, Erase, Plan
from claude_relocate.claude.layout.contents import Content
from claude_relocate.claude.layout.history import read_prompt
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.transcript.signed import frame_of
from claude_relocate.erasing.looking import is_packed
from claude_relocate.erasing.profile_files import ProfileFile, ProfileFiles
from claude_relocate.erasing.undo_records import BackedUpFile, UndoRecords
from claude_relocate.errors import Refused
from claude_relocate.files.blocks import blocks_of
from claude_relocate.redaction.masking import content_of_member, is_json, masked_lines, unbroken
from claude_relocate.redaction.values import Values

if TYPE_CHECKING:
    from claude_relocate.erasing.packed import TarMember


class ScrubPlanner:
    def __init__(self, profile: Profile, files: ProfileFiles, values: Values) -> None:
        self._profile, self._files, self._values = profile, files, values
        self._records = UndoRecords(profile)
        self._steps: dict[str, Erase] = {}
        # The sessions whose prompts hold a value.
        self.prompted: set[str] = set()
        # The operations that can no longer be undone.
        self.ruled_out: set[str] = set()

    def add(self, file: ProfileFile) -> None:
        if is_packed(file):
            step = Erase(Path(file.path), self._packed_edit(file.path))
        elif file.content is Content.CHECKPOINT:
            step = Erase(Path(file.path))
        else:
            self._inspect(blocks_of(file.path), file.content, file.name)
            lock = self._profile.history if file.name == self._profile.history.name else None
            step = Erase(Path(file.path), partial(self._masked, file.content, file.name), lock)
        self._steps[file.path] = step

    def finish(self) -> Plan:
        for path, record in self._records.changed():
            edit = partial(_replaced_by, self._values.masked(record, is_json=True))
            self._steps[os.path.realpath(path)] = Erase(path, edit)
        return Plan(self._profile, "scrub", "scrub", list(self._steps.values()))

    def _masked(self, content: Content, name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
        return (masked_lines(block, self._values, content, is_json=is_json(name)) for block in unbroken(blocks, name))

    def _inspect(self, blocks: Iterable[bytes], content: Content, name: str) -> bool:
        """Try masking a file, and say whether that changes it."""
        checksums, changes = self._records.checksums(), False
        for block in unbroken(blocks, name):
            (masked,) = self._masked(content, name, [block])
            checksums.add(block, masked)
            changes = changes or masked is not block
            if masked is not block and content in (Content.TRANSCRIPT, Content.PROMPTS):
                self._inspect_records(block, masked, content)
        return changes

    def _inspect_records(self, block: bytes, masked: bytes, content: Content) -> None:
        for old, new in zip(io.BytesIO(block), io.BytesIO(masked), strict=True):
            if old == new:
                continue
            if frame_of(old) != frame_of(new):
                raise Refused(
                    "a value is part of a path, an ID or a word by which Claude Code reads its sessions",
                    hint="masking it would break them; give more of the text around it, or use `delete` and `forget`",
                )
            if content is Content.PROMPTS and (prompt := read_prompt(old)) and prompt.session_id:
                self.prompted.add(prompt.session_id)

    def _packed_edit(self, path: str) -> Edit:
        from claude_relocate.erasing import packed

        members = packed.members_of(path)
        if not packed.is_bundle(members):
            return self._backup_edit(path, members)
        for member, blocks in packed.parts_of(path, members):
            if member:
                self._inspect(blocks, content_of_member(member.name), member.name)
        return lambda _: packed.masked_bundle(path, self._values)

    def _backup_edit(self, path: str, members: list[TarMember]) -> Edit:
        """Any other packed file is like a backup of which the log knows nothing."""
        from claude_relocate.erasing import packed

        copies, moved_by = self._records.copies_in(os.path.basename(path)), 0
        kinds: dict[TarMember | None, tuple[Content, str]] = {None: (Content.RECORDED, "" if members else path)}
        replaced: dict[TarMember, bytes] = {}
        for member, blocks in packed.parts_of(path, members):
            if not member:
                continue
            copy = copies.get(member.offset)
            kinds[member] = self._files.content_of(copy.path) if copy else Content.RECORDED, member.name
            if member.is_packed and packed.holds(inner := b"".join(blocks), self._values):
                packed.write_masked_bundle(io.BytesIO(inner), member.name, self._values, output := io.BytesIO())
                replaced[member] = output.getvalue()
            elif self._inspect(blocks, *kinds[member]) and copy:
                self._keep_mask_from_undo(copy, kinds[member][0])
            if copy and (moved_by or member in replaced):
                self._records.move(copy, moved_by, len(replaced[member]) if member in replaced else member.size)
            moved_by += packed.growth(member, replaced[member]) if member in replaced else 0
        return lambda _: packed.masked_tar(path, members, lambda one, part: self._masked(*kinds[one], part), replaced)

    def _keep_mask_from_undo(self, copy: BackedUpFile, content: Content) -> None:
        if content is Content.CHECKPOINT:
            self._records.leave_out(copy)
        elif content is Content.OWN:
            self._records.rule_out(copy.operation)
            self.ruled_out.add(copy.operation.id)


def _replaced_by(content: bytes, blocks: Iterator[bytes]) -> list[bytes]:
    return [content]
