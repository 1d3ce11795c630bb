"""Writes a bundle in one pass, so that it can go to a pipe."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from isal.isal_zlib import crc32

from claude_relocate.bundle.format import CHECKSUMS, MANIFEST, File, Manifest, encode
from claude_relocate.errors import RelocateError
from claude_relocate.files.blocks import blocks_of
from claude_relocate.files.tarball import TarWriter

Source = bytes | tuple[Path, int] | Callable[[], Iterator[bytes]]


@dataclass
class Contents:
    """What a bundle will hold. Each file's bytes are given, lie in a file from some offset on, or come from a call."""

    manifest: Manifest
    sources: dict[str, Source] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def from_reader(manifest: Manifest, read: Callable[[File], Iterator[bytes]]) -> Contents:
        return Contents(manifest, {file.name: partial(read, file) for file in manifest.files})

    def read(self, file: File) -> Iterator[bytes]:
        """Blocks of whole lines, of the size that the manifest states even if a session has added more since."""
        source = self.sources[file.name]
        if isinstance(source, bytes):
            yield source
            return
        if callable(source):
            yield from source()
            return
        left = file.size
        for block in blocks_of(*source, size=file.size):
            left -= len(block)
            yield block
        if left:
            raise RelocateError(f"{source[0]} shrank while it was read", hint="run this command again")


def tar_time(file: File) -> int:
    return max(file.mtime_ns // 10**9, 0)


def write_bundle(contents: Contents, output: IO[bytes], progress: Callable[[int, int], None] | None = None) -> None:
    manifest = encode(contents.manifest)
    checksums = {MANIFEST: crc32(manifest)}
    done, total = 0, sum(file.size for file in contents.manifest.files)
    with closing(TarWriter(output)) as tar:
        tar.add(MANIFEST, len(manifest), [manifest])
        for file in contents.manifest.files:
            start, crc = tar.begin(file.name, file.size, file.mode, tar_time(file)), 0
            for block in contents.read(file):
                tar.write(block)
                crc, done = crc32(block, crc), done + len(block)
                if progress:
                    progress(done, total)
            tar.pad(start + file.size)
            checksums[file.name] = crc
        trailer = encode({"crc32": checksums})
        tar.add(CHECKSUMS, len(trailer), [trailer])
        tar.finish()
