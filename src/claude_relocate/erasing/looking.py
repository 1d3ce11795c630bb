"""Reads many files once, on all cores, and unpacks those that this tool packed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from claude_relocate.erasing.profile_files import ProfileFile
from claude_relocate.errors import describe
from claude_relocate.files.blocks import BLOCK_SIZE, blocks_of, windows_of
from claude_relocate.files.workers import share_out
from claude_relocate.redaction.masking import is_json, unbroken
from claude_relocate.redaction.values import CLUE_SIZE, Values

# Opening a file takes as long as looking through this many bytes.
_OPEN_COST = 100_000
_PACKING_RATIO = 6


@dataclass
class Sighting[T]:
    file: ProfileFile
    found: set[T]
    # Why the file, or its end, could not be read.
    problem: str | None


def look_through[T](
    files: Sequence[ProfileFile], look: Callable[[bytes, bool], set[T]], only_with: Values | None = None
) -> list[Sighting[T]]:
    """The files with a finding or a problem. `look` gets a block of whole lines, and whether they are JSON.

    Files that cannot have one of the values in `only_with` are passed over, which takes half the time.
    """
    buffer = memoryview(bytearray(BLOCK_SIZE))

    def look_at(file: ProfileFile) -> tuple[set[T], str | None]:
        found: set[T] = set()
        try:
            if only_with and not is_packed(file) and not _may_hold(file.path, only_with, buffer):
                return found, None
            for block in unbroken(_blocks(file), file.name):
                found |= look(block, is_json(file.name))
        except FileNotFoundError:
            pass
        except OSError as error:
            return found, describe(error)
        return found, None

    costs = [_OPEN_COST + file.size * (_PACKING_RATIO if is_packed(file) else 1) for file in files]
    results = zip(files, share_out(look_at, files, costs), strict=True)
    return [Sighting(file, found, problem) for file, (found, problem) in results if found or problem]


def is_packed(file: ProfileFile) -> bool:
    return file.is_ours and ".gz" in file.name.rpartition("/")[2]


def _may_hold(path: str, values: Values, buffer: memoryview) -> bool:
    return any(map(values.may_be_in, windows_of(path, buffer, CLUE_SIZE)))


def _blocks(file: ProfileFile) -> Iterator[bytes]:
    if is_packed(file):
        from claude_relocate.erasing.packed import unpacked_blocks

        yield from unpacked_blocks(file.path)
    else:
        yield from blocks_of(file.path)
