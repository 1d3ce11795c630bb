"""The prompt history, `history.jsonl`, which the up arrow walks, and the long pastes that it names by a hash."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from zlib import crc32

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.blocks import read_blocks
from claude_relocate.files.decoding import Reader


class Paste(msgspec.Struct, rename="camel", gc=False):
    content_hash: str | None = None


class Prompt(msgspec.Struct, rename="camel", gc=False):
    project: str = ""
    session_id: str | None = None
    display: str = ""
    timestamp: float = 0
    pasted_contents: dict[str, Paste] | None = None

    @property
    def typed_parts(self) -> list[str]:
        """What the transcript has too. Between these, a paste or an image is only named."""
        return re.split(r"\[(?:Pasted text|Image) #\d+[^\]]*\]", self.display)

    @property
    def paste_hashes(self) -> list[str]:
        hashes = (paste.content_hash for paste in (self.pasted_contents or {}).values())
        return [digest for digest in hashes if digest and is_paste_hash(digest)]


class _Project(msgspec.Struct, gc=False):
    project: str = ""


read_prompt = Reader(Prompt)
_read_project = Reader(_Project)


def history_blocks(profile: Profile) -> Iterator[bytes]:
    if profile.history.exists():
        with open(profile.history, "rb") as file:
            yield from read_blocks(file)


def all_prompts(profile: Profile) -> Iterator[Prompt]:
    return (prompt for block in history_blocks(profile) for prompt in read_prompt.each(block))


def prompts(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Prompt]]:
    for block in blocks:
        for line in block.split(b"\n"):
            if prompt := read_prompt(line):
                yield line + b"\n", prompt


def prompt_key(prompt: Prompt) -> int:
    """The same for one prompt on any machine."""
    return int(prompt.timestamp) % 2**31 << 32 | crc32(prompt.display.encode())


def count_prompts(profile: Profile) -> Counter[str]:
    """The number of prompts in each project."""
    counts: Counter[str] = Counter()
    for block in history_blocks(profile):
        counts.update([record.project for record in _read_project.each(block)])
    del counts[""]
    return counts


def paste_files(profile: Profile, prompt: Prompt) -> list[Path]:
    """Where the text that was pasted into a prompt lies. Other prompts may use the same files."""
    return [profile.root / paste_name(digest) for digest in prompt.paste_hashes]


def is_paste_hash(text: str) -> bool:
    return re.fullmatch("[0-9a-f]+", text) is not None


def paste_name(digest: str) -> str:
    """Where the profile keeps a paste, below its root."""
    return f"paste-cache/{digest}.txt"
