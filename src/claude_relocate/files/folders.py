"""Walking folders."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from claude_relocate.files import StrPath


def entries_in_reach(folder: StrPath) -> list[os.DirEntry[str]]:
    """A folder's entries by name. One that is missing or cannot be read has none."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def entries_if_any(folder: StrPath) -> list[os.DirEntry[str]]:
    """A folder's entries, in no order. A missing one has none, and one that cannot be read raises."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except FileNotFoundError, NotADirectoryError:
        return []


def in_real_folder(path: str) -> str:
    """The same for two ways to one file or link. Unlike `realpath`, it does not follow the last name."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def walk(folder: StrPath, skipping: Container[str] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below a folder, parents first, by its path there with forward slashes. Links are not followed."""
    entries = [entry for entry in entries_if_any(folder) if entry.path not in skipping]
    for entry in sorted(entries, key=lambda entry: entry.name):
        yield entry.name, entry
        if entry.is_dir(follow_symlinks=False):
            yield from ((f"{entry.name}/{name}", below) for name, below in walk(entry.path, skipping))


def files_in(folder: StrPath) -> Iterator[tuple[str, Path]]:
    return ((name, Path(entry.path)) for name, entry in walk(folder) if entry.is_file())


def matching(folder: StrPath, pattern: str) -> list[Path]:
    """What a shell would find for the pattern in the folder."""
    from glob import escape, glob

    return [Path(path) for path in sorted(glob(f"{escape(os.fspath(folder))}/{pattern}"))]


@contextmanager
def entries_of(folder: str) -> Iterator[list[os.DirEntry[str]]]:
    """A folder's entries, whose `stat` need not look the folder up again. Their `path` may be only the name."""
    if os.scandir not in os.supports_fd:
        yield list(os.scandir(folder))
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield list(os.scandir(descriptor))
    finally:
        os.close(descriptor)
