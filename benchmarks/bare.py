"""What a job costs on this machine in any case: a bare loop over the product's libraries, on every core.

    bare.py EDIT move HOME OLD NEW        Back up and edit each transcript, sync, and delete the originals
    bare.py EDIT unpack FOLDER OLD [KEY]  Decrypt, unpack and edit each file of a folder into this one, and sync

It keeps validation, the backup, fsync, each file's mtime, the prompt history, and a rename once all is written. It has
no command line, plan, journal or checksums, and leaves settings, memory and other projects alone.

As EDIT, `blind` changes a path wherever it occurs, which is wrong. `right` is the product's rewriter, with its
screening for what is unpacked. A target that `right` misses is out of reach of any tuning of the rest.
"""

import ctypes
import os
import re
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
import stringzilla
from isal import isal_zlib

Edit = Callable[[bytes], bytes]

_GZIP = 31
_HISTORY = "history.jsonl"
_LARGE = 1 << 17
_MOST_ON_THEIR_WAY = 32
_on_their_way: deque[int] = deque()
_validate = msgspec.json.Decoder(msgspec.defstruct("Record", [])).decode_lines


def on_every_core(work: Callable[[list[str]], None], files: list[str]) -> None:
    cores = os.process_cpu_count()
    for number in range(cores):
        if not os.fork():
            work(files[number::cores])
            os._exit(0)
    assert not any(os.wait()[1] for _ in range(cores))


def blind(old: str, new: str, *, is_foreign: bool) -> Edit:
    def edit(content: bytes) -> bytes:
        _validate(content)
        return new.encode().join(stringzilla.split(content, old.encode()))

    return edit


def right(old: str, new: str, *, is_foreign: bool) -> Edit:
    from claude_relocate.claude.paths.editor import Editor
    from claude_relocate.claude.paths.rebase import Rebase
    from claude_relocate.claude.paths.rewriter import Rewriter
    from claude_relocate.claude.paths.screening import Screen

    rebase = Rebase([(old, new)])
    editor = Screen(rebase, importing=True, folders=[new]) if is_foreign else Editor(rebase)
    rewriter = Rewriter(editor)
    return lambda content: rewriter.block(editor.admit(content))


def write(path: str, content: bytes, like: os.stat_result) -> None:
    descriptor = os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, like.st_mode)
    size = os.write(descriptor, content)
    os.utime(descriptor, ns=(like.st_mtime_ns, like.st_mtime_ns))  # `--continue` and the clean-up go by it
    if size >= _LARGE:
        leave_cache(descriptor)  # the disk starts at once
        _on_their_way.append(descriptor)
        if len(_on_their_way) < _MOST_ON_THEIR_WAY:
            return
        leave_cache(descriptor := _on_their_way.popleft())  # the next file gets its pages
    os.close(descriptor)


def leave_cache(descriptor: int) -> None:
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def on_threads(call: Callable[[str], object], names: list[str]) -> None:
    """For calls that wait for the disk."""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda start: list(map(call, names[start::8])), range(8)))


def sync(path: str) -> None:
    os.fsync(descriptor := os.open(path, os.O_RDONLY))
    os.close(descriptor)


def commit(folder: str, names: list[str]) -> None:
    assert not ctypes.CDLL(None).syncfs(os.open(folder, os.O_RDONLY))  # which leaves each fsync little to do
    on_every_core(lambda part: on_threads(sync, [f"{folder}/{name}.new" for name in part]), names)
    for name in names:
        os.rename(f"{folder}/{name}.new", f"{folder}/{name}")
    sync(folder)


def folder_of(home: str, project: str) -> str:
    return f"{home}/.claude/projects/{re.sub('[^A-Za-z0-9]', '-', project)}"


def move(make_edit: Callable[..., Edit], home: str, old: str, new: str) -> None:
    edit = make_edit(old, new, is_foreign=False)
    source, target, backups = folder_of(home, old), folder_of(home, new), f"{home}/.claude/backups"
    names = [name for name in os.listdir(source) if name.endswith(".jsonl")]
    for folder in target, backups:
        os.makedirs(folder, exist_ok=True)

    def rewrite(names: list[str]) -> None:
        with open(f"{backups}/{os.getpid()}.gz", "xb") as backup:
            for name in names:
                with open(f"{source}/{name}", "rb", 0) as file:
                    content, status = file.read(), os.fstat(file.fileno())
                backup.write(isal_zlib.compress(content, 1, _GZIP))
                write(f"{target}/{name}", (edit_prompts if name == history else edit)(content), status)

    history, edit_prompts = f"../../{_HISTORY}", blind(old, new, is_foreign=False)
    on_every_core(rewrite, [history, *names])
    commit(target, [history, *names])
    on_every_core(lambda part: on_threads(os.unlink, [f"{source}/{name}" for name in part]), names)


def unpack(make_edit: Callable[..., Edit], folder: str, old: str, key: str | None = None) -> None:
    edit = make_edit(old, os.getcwd(), is_foreign=True)
    if key:
        import pyrage

        identity = pyrage.x25519.Identity.from_str(key)
    os.makedirs(target := folder_of(".", old))

    def work(names: list[str]) -> None:
        for name in names:
            with open(f"{folder}/{name}", "rb", 0) as file:
                packed = pyrage.decrypt(file.read(), [identity]) if key else file.read()
                status = os.fstat(file.fileno())
            content = isal_zlib.decompress(packed, _GZIP, int.from_bytes(packed[-4:], "little") + 1)
            write(f"{target}/{places[name]}", (edit_prompts if name == _HISTORY else edit)(content), status)

    edit_prompts = blind(old, os.getcwd(), is_foreign=True)
    places = {name: f"../../{name}" if name == _HISTORY else name for name in os.listdir(folder)}
    on_every_core(work, list(places))
    commit(target, list(places.values()))


def pack(home: str, folder: str, key: str | None = None) -> None:
    """Makes the input of `unpack`."""
    from pathlib import Path

    import pyrage

    os.makedirs(folder)
    for path in Path(home, ".claude", _HISTORY), *Path(home).glob(".claude/projects/*/*.jsonl"):
        packed = isal_zlib.compress(path.read_bytes(), 1, _GZIP)
        recipients = [pyrage.x25519.Identity.from_str(key).to_public()] if key else []
        Path(folder, path.name).write_bytes(pyrage.encrypt(packed, recipients) if key else packed)


if __name__ == "__main__":
    bytes(24 << 20)  # see files/tarball.py
    if sys.argv[1] == "pack":
        pack(*sys.argv[2:])
    else:
        {"move": move, "unpack": unpack}[sys.argv[2]]({"blind": blind, "right": right}[sys.argv[1]], *sys.argv[3:])
