"""A file's content without a copy. Fresh memory costs three times as much as looking through what it holds."""

import mmap
import os
import sys
from weakref import WeakSet

_LEAST_MAPPED = 1 << 16
_mapped: WeakSet[mmap.mmap] = WeakSet()


def view_of(path: str) -> memoryview:
    """Only for a file that is replaced whole, never changed in place."""
    with open(path, "rb", 0) as file:
        # On Windows, a mapping would keep others from replacing the file.
        if sys.platform != "win32" and os.fstat(file.fileno()).st_size >= _LEAST_MAPPED and _has_room():
            _mapped.add(mapping := mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ))
            return memoryview(mapping)
        return memoryview(file.read())


def _has_room() -> bool:
    """Each mapping holds a descriptor."""
    return sys.platform != "win32" and len(_mapped) < os.sysconf("SC_OPEN_MAX") // 4
