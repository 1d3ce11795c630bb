"""How Claude Code spells, compares and encodes a folder's path.

Paths are strings here, not `pathlib` objects: a record may come from another system. The rules of macOS and
Windows are pure functions, so they are tested on any machine.
"""

import os
import posixpath
import re
import sys
import unicodedata
from functools import lru_cache

from claude_relocate.files import StrPath

NAME_LIMIT = 200
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\[^\\]|//[^/]")


def folder_name(path: str) -> str:
    """The name of a project's folder under `projects/`. It is lossy: /a_b and /a-b share one."""
    # 2.1.358 works on UTF-16 units, so an emoji gives two dashes.
    name = re.sub("[^A-Za-z0-9]", "-", path if path.isascii() else re.sub("[\U00010000-\U0010ffff]", "--", path))
    if len(name) <= NAME_LIMIT:
        return name
    data, digest = path.encode("utf-16-be", "surrogatepass"), 0
    for high, low in zip(data[::2], data[1::2], strict=True):
        digest = (digest * 31 + (high << 8 | low)) & 0xFFFFFFFF
    digest, suffix = min(digest, 2**32 - digest), ""
    while digest or not suffix:
        digest, digit = divmod(digest, 36)
        suffix = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + suffix
    return f"{name[:NAME_LIMIT]}-{suffix}"


def folder_identity(name: str) -> str:
    """Equal for the names under `projects/` that this system takes for one folder."""
    return name if sys.platform == "linux" else name.lower()


def names_folder(path: str, name: str) -> bool:
    """Whether Claude Code looks for `path`'s sessions in the folder `name`. Long names vary in their hash."""
    computed, name = folder_identity(folder_name(path)), folder_identity(name)
    return name == computed or (len(computed) > NAME_LIMIT and name.startswith(computed[: NAME_LIMIT + 1]))


def is_windows_path(path: str) -> bool:
    return _WINDOWS_ROOT.match(path) is not None


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_windows_path(path)


def spell(path: str, platform: str = sys.platform) -> str:
    """The spelling that the client records on `platform`: NFC on macOS, an upper-case drive on Windows."""
    if is_windows_path(path):
        path = _without_device_prefix(path)
        path = (path[0].upper() + path[1:]).replace("/", "\\").rstrip("\\")
        return path + "\\" if path.endswith(":") else path
    return unicodedata.normalize("NFC", path) if platform == "darwin" else path


def _without_device_prefix(path: str) -> str:
    r"""\\?\C:\x is C:\x, and \\?\UNC\nas\x is \\nas\x."""
    if not path.startswith("\\\\?\\"):
        return path
    return "\\" + path[7:] if path[4:8].upper() == "UNC\\" else path[4:]


def config_key(path: str) -> str:
    """The key of a project in `.claude.json`, where Windows paths have forward slashes."""
    return path.replace("\\", "/") if is_windows_path(path) else path


def config_keys(path: str) -> list[str]:
    """Each key under which a client may look for a project. Editors on Windows put the drive in lower case."""
    key = config_key(spell(path)) if is_windows_path(path) else path
    return list(dict.fromkeys([key, key[:1].lower() + key[1:]]))


def resolve(typed: StrPath) -> str:
    """A path as people type it (relative, with `~`, through a symlink), as Claude Code would record it."""
    path = os.path.expanduser(typed)
    if is_foreign(path):
        return spell(path) if is_windows_path(path) else posixpath.normpath(path)
    if sys.platform == "win32":
        return spell(_resolve_on_its_drive(path))
    return spell(in_stored_case(os.path.realpath(path)) if sys.platform == "darwin" else os.path.realpath(path))


def is_foreign(path: str) -> bool:
    """Whether a path is another kind of system's, as in a profile that was copied from there."""
    if sys.platform != "win32":
        return is_windows_path(path)
    if not path.startswith("/") or is_windows_path(path):
        return False
    # Windows would look on the current drive, so that is meant if anything is there.
    parent = posixpath.dirname(path.rstrip("/"))
    return not (os.path.exists(path) or (parent != "/" and os.path.isdir(parent)))


def _resolve_on_its_drive(path: str) -> str:
    """`realpath` also puts the share in place of a mapped drive's letter. The client keeps the letter."""
    real, drive = os.path.realpath(path), os.path.splitdrive(os.path.abspath(path))[0] + os.sep
    inside = below(real, os.path.realpath(drive))
    return real if inside is None else join(drive, inside)


def in_stored_case(path: str) -> str:
    """With each name as its folder lists it. On macOS, `realpath` keeps the case that was typed; `getcwd` does not."""
    parent, name = os.path.split(path)
    if not name:
        return path
    parent = in_stored_case(parent)
    try:
        names = os.listdir(parent) if os.path.lexists(path) else []
    except OSError:
        names = []
    if name not in names:
        name = next((stored for stored in names if _fold(stored) == _fold(name)), name)
    return os.path.join(parent, name)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def components(path: str) -> list[str]:
    """The path's parts. The first is empty for a path that starts at `/`."""
    if is_windows_path(path):
        return re.split(r"[\\/]", _without_device_prefix(path).rstrip("\\/"))
    return path.rstrip("/").split("/")


def ignores_case(path: str, platform: str = sys.platform) -> bool:
    return is_windows_path(path) or platform == "darwin"


@lru_cache(1024)  # thousands of sessions name the same few folders
def identity(path: str, platform: str = sys.platform) -> tuple[str, ...]:
    """The one rule for spellings: equal for two that name one folder.

    Windows ignores case and the kind of slash, and macOS ignores case and the Unicode form.
    """
    if is_windows_path(path):
        path = path.lower()
    elif platform == "darwin":
        path = _fold(path)
    return tuple(components(path))


def same(one: str, other: str, platform: str = sys.platform) -> bool:
    return one == other or identity(one, platform) == identity(other, platform)


def below(path: str, root: str, platform: str = sys.platform) -> list[str] | None:
    """The parts of `path` after `root`, or None when it lies elsewhere. /srv/app never covers /srv/application."""
    if not is_absolute(path):
        return None
    prefix = identity(root, platform)
    return components(path)[len(prefix) :] if identity(path, platform)[: len(prefix)] == prefix else None


def covers(root: str, path: str, platform: str = sys.platform) -> bool:
    """Whether `path` is `root` or lies below it."""
    return below(path, root, platform) is not None


def join(root: str, parts: list[str]) -> str:
    """Add parts to `root` with the separator that it uses."""
    separator = "\\" if is_windows_path(root) and "/" not in root else "/"
    return separator.join([root.rstrip(separator), *parts]) if parts else root


def expand_home(path: str, home: str) -> str:
    """Like `expanduser`, for the home folder of any machine."""
    return join(home, re.split(r"[\\/]", path)[1:]) if re.match(r"~($|[\\/])", path) else path


class Spellings:
    """Gives all spellings of a folder one, so that they count as one project: the disk's, or else the first met."""

    def __init__(self) -> None:
        self._chosen: dict[tuple[str, ...], str] = {}

    def one(self, path: str) -> str:
        if not ignores_case(path):
            return path
        if (name := identity(path)) not in self._chosen:
            stored = resolve(path)
            self._chosen[name] = stored if same(stored, path) else spell(path)
        return self._chosen[name]
