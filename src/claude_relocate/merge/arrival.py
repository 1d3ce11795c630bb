"""A file on its way into the profile."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from claude_relocate.changes.plan import Edit
from claude_relocate.claude.paths.places import Form
from claude_relocate.files.blocks import Piece, blocks_of, whole_lines


class Arrival(Struct, frozen=True):
    """It comes from elsewhere in the profile, or from a bundle."""

    read: Callable[[], Iterator[bytes]]
    size: int
    mode: int
    mtime_ns: int
    form: Form = Form.OTHER
    edit: Edit | None = None
    # Where it is taken away from. None for a copy.
    path: Path | None = None
    # Ties it to the other files of a session for undo; see `Create.session`.
    session: str = ""

    @classmethod
    def of(
        cls, path: Path, form: Form = Form.OTHER, edit: Edit | None = None, *, copy: bool = False, session: str = ""
    ) -> Arrival:
        try:
            status = path.stat()
        except OSError:  # a link that leads nowhere
            status = path.lstat()
        facts = (status.st_size, status.st_mode & 0o777, status.st_mtime_ns)
        return cls(lambda: blocks_of(path), *facts, form, edit, None if copy else path, session)

    def pieces(self) -> Iterable[Piece]:
        return self.edit(self.read()) if self.edit else self.read()

    def content(self) -> Iterator[bytes]:
        """In blocks of whole lines."""
        return whole_lines(self.edit(self.read())) if self.edit else self.read()

    def then(self, edit: Edit) -> Arrival:
        first = self.edit
        return replace(self, edit=(lambda blocks: edit(whole_lines(first(blocks)))) if first else edit)

    def starts_with(self, other: Arrival) -> bool:
        start = b"".join(other.content())
        position = 0
        for block in self.content():
            if not start.startswith(block[: len(start) - position], position):
                return False
            position = min(len(start), position + len(block))
        return position == len(start)

    def is_same(self, other: Arrival) -> bool:
        return self.starts_with(other) and other.starts_with(self)
