"""Turns an export into one for someone else. Its sessions still resume."""

import io
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from claude_relocate.bundle.format import BundledProject, File, part_of
from claude_relocate.bundle.writing import Contents
from claude_relocate.claude.layout.session import TRANSCRIPT_SUFFIX, Role
from claude_relocate.claude.transcript.sharing import CLUES, Sharer
from claude_relocate.files import scanning, splice
from claude_relocate.redaction.detector import find_in_bytes
from claude_relocate.redaction.masking import is_json, unbroken
from claude_relocate.redaction.redactor import Redactor
from claude_relocate.redaction.values import has_escaped_letters

# What a conversation is made of. Any other kind of file, also one to come, stays behind.
_SHARED = (Role.TRANSCRIPT, Role.SIDE_FILE, Role.OLD_SUBAGENT, Role.BORROWED, Role.TASK, Role.TEAM_TASK, Role.PLAN)


class Redacted(Contents):
    """Each file is masked twice, since the manifest comes first and has its size."""

    def __init__(self, whole: Contents) -> None:
        self._whole, self._redactor = whole, Redactor()
        self._sharer = Sharer(self._redactor.data, lambda noun: self._redactor.counts.update([noun]))
        # A file that stays behind can be the one that gives a secret away.
        self._originals = {file.name: file for file in whole.manifest.files if self._learn_from(file)}
        self._redactor.learn_disguises(block for file in self._originals.values() for block in self._blocks(file))
        self._clues = [*CLUES, *(clue.encode() for clue in self._redactor.clues())]
        files = [
            replace(file, size=sum(map(len, self.read(file))))
            for file in self._originals.values()
            if part_of(file).role in _SHARED
        ]
        projects = [BundledProject(project.path) for project in whole.manifest.projects]
        super().__init__(replace(whole.manifest, host="", projects=projects, files=files))
        # What was masked or left out, by a plural noun.
        self.counts = Counter(self._redactor.counts)

    def read(self, file: File) -> Iterator[bytes]:
        for block in self._blocks(self._originals[file.name]):
            if TRANSCRIPT_SUFFIX in file.name:
                yield b"".join(map(self._record, io.BytesIO(block)))
            else:
                yield self._document(block) if is_json(file.name) else self._text(block)

    def _blocks(self, file: File) -> Iterator[bytes]:
        return unbroken(self._whole.read(file), file.name)

    def _learn_from(self, file: File) -> bool:
        """Returns whether it is text. Nothing else can be checked."""
        is_text, is_records = True, TRANSCRIPT_SUFFIX in file.name  # a crash can leave NULs in those
        for block in self._whole.read(file):
            self._redactor.add(find_in_bytes(block, is_json=is_json(file.name)))
            is_text = is_text and (is_records or not scanning.holds(block, b"\0"))
        return is_text

    def _record(self, line: bytes) -> bytes:
        if not any(clue in line for clue in self._clues) and not has_escaped_letters(line):
            return line
        try:
            record = dict(splice.load(line.strip(b"\0 \r\n")))
        except ValueError, TypeError, RecursionError:
            self._redactor.counts["damaged lines"] += 1  # the client passes over them too
            return b""
        shared = self._sharer.record(record)
        if shared is None:
            return b""
        return line if shared == record else splice.dump(shared, raw_bytes=True) + b"\n"

    def _document(self, data: bytes) -> bytes:
        try:
            document = splice.load(data)
        except ValueError, RecursionError:
            return self._text(data)
        masked = self._redactor.data(document)
        return data if masked == document else splice.dump(masked, raw_bytes=True)

    def _text(self, data: bytes) -> bytes:
        return self._redactor.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
