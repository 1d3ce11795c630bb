"""What happens when memory without a past meets the memory that is there: in a move, or from a format 1 export."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from claude_relocate.claude.layout.memory import MEMORY_INDEX
from claude_relocate.files.portable_names import local_name
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.merge.variants import FROM


def merge_memory(merger: Merger, files: dict[str, Arrival], folder: Path, origin: str) -> None:
    """The index gets both sides' lines, and each link still leads to its own file."""
    renamed = {}
    # A copy's index and files make sense only together, so undo keeps all or none.
    files = {name: one if one.path else replace(one, session=str(folder)) for name, one in files.items()}
    for name, arrival in files.items():
        target = folder / local_name(name)
        if original := _original_of(merger, arrival, target):
            renamed[name] = original.relative_to(folder).as_posix()
        elif name != MEMORY_INDEX and (place := merger.merge(arrival, target, origin)) != folder / name:
            renamed[name] = place.relative_to(folder).as_posix()
            if place != target:
                merger.plan.notes.append(f"{target} differs on the two sides; {origin}'s is kept as {place.name}.")
    if index := files.get(MEMORY_INDEX):
        if renamed:
            index = index.then(lambda blocks: (_relink(block, renamed) for block in blocks))
        merger.merge(index, folder / MEMORY_INDEX, origin)


def _original_of(merger: Merger, arrival: Arrival, target: Path) -> Path | None:
    """The file here of which the other side once kept this copy, if the two are still the same."""
    parts = target.stem.split(FROM)
    if arrival.path or len(parts) == 1 or not parts[0]:
        return None
    # The name itself comes first: a file that is already here under it is no returning copy.
    for end in range(len(parts), 0, -1):
        original = target.parent / (FROM.join(parts[:end]) + target.suffix)
        if original.is_file() and (there := merger.present(original)) and arrival.is_same(there):
            return None if original == target else original
    return None


def _relink(block: bytes, renamed: dict[str, str]) -> bytes:
    """All in one pass, since one file's new name can be another's old one. A link may have `%20` for a space."""
    names = {os.fsencode(old): os.fsencode(new) for old, new in renamed.items()}
    names |= {quote(old).encode(): quote(new).encode() for old, new in names.items() if quote(old).encode() != old}
    any_name = b"|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rb"(?<![\w/.-])(?:\./)?(" + any_name + rb")(?![\w-])", lambda link: names[link[1]], block)
