"""When a folder was made. The start hook imports this module, so it imports next to nothing."""

import os
import sys

_AT_CURRENT_FOLDER = -100
_STATX_BTIME = 0x800


def birth_time(folder: str) -> int | None:
    """In nanoseconds. None where the file system keeps none."""
    if sys.platform == "linux":
        import ctypes  # Python does not offer statx

        statx, result = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
        if not statx or statx(_AT_CURRENT_FOLDER, os.fsencode(folder), 0, _STATX_BTIME, result):
            return None
        mask, seconds, nanoseconds = (
            int.from_bytes(result.raw[start : start + size], sys.byteorder)
            for start, size in ((0, 4), (80, 8), (88, 4))
        )
        return (seconds * 10**9 + nanoseconds or None) if mask & _STATX_BTIME else None
    else:
        status = os.stat(folder)
        seconds = getattr(status, "st_birthtime", 0)
        return round(seconds * 10**3) * 10**6 if seconds > 0 else None
