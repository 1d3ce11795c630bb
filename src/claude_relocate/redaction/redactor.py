"""Masks text that others will read. A value that is masked once is masked everywhere, also where nothing marks it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from claude_relocate.claude.paths import folder_name
from claude_relocate.redaction.detector import Secret, find_secrets
from claude_relocate.redaction.rules import KEY_BLOCK, PASSWORD, PRIVATE_KEY, SECRET_NAME, STAND_IN
from claude_relocate.redaction.values import MASK, SHORTEST, Values, cut_short, needle, spellings, start_of, starts

# A shorter value is masked only under its own name.
_SHORTEST_ELSEWHERE = 4
_HOME_OF_PATH = r"^(?:/home/|/Users/|[A-Za-z]:\\Users\\)[^\\/]+"
_is_secret_name = re.compile(rf"{SECRET_NAME}$").search


def homes_of(path: str) -> list[str]:
    """The home folder that a path lies in, if it looks like one. A session may come from another machine."""
    return re.findall(_HOME_OF_PATH, path)


class Redactor:
    """Let it `learn` from everything first, and then mask. Each of `homes` becomes `~`."""

    def __init__(self, homes: Iterable[str] = ()) -> None:
        # What was masked, by a plural noun.
        self.counts: Counter[str] = Counter()
        self._known: dict[str, tuple[str, str, re.Pattern[str]]] = {}
        self._longest_first: list[tuple[str, str, re.Pattern[str]]] = []
        # The values that are also there in Base64 or over several lines.
        self._disguised = Values([], only_disguised=True)
        written = {
            spelling
            for home in homes
            if len(home) > 1
            for spelling in (home, home.replace("\\", "/"), home.replace("\\", "\\\\"), folder_name(home))
        }
        self._homes = [re.compile(re.escape(home) + r"(?!\w)") for home in sorted(written, key=len, reverse=True)]

    def learn(self, data: Any) -> None:
        """Find the secrets in a text, or in all the texts of parsed JSON."""
        texts = []
        for name, text in _named_texts(data, ""):
            texts.append(text)
            if _is_named_secret(name, text) and not find_secrets(text):
                self.add([Secret(PASSWORD, text)])
        self.add(find_secrets(text := "\n\n".join(texts)))
        self.learn_disguises([text.encode("utf-8", "surrogatepass")])

    def learn_disguises(self, blocks: Iterable[bytes]) -> None:
        """Once the secrets are known. Looking for these in each text by itself would take far longer."""
        known = Values((value for value in self._known if len(value) >= SHORTEST), only_disguised=True)
        found = {value for block in (blocks if known.all else ()) for value in known.found_in(block)}
        self._disguised = Values([*self._disguised.all, *sorted(found)], only_disguised=True)

    def add(self, secrets: Iterable[Secret]) -> None:
        for secret in sorted(secrets, key=lambda secret: (not secret.by_shape, secret)):
            for part in secret.parts:
                if part not in self._known and len(part) >= _SHORTEST_ELSEWHERE:
                    self._known[part] = f"{secret.kind}s", needle(part), _pattern(part)
                    self._longest_first = []

    def clues(self) -> set[str]:
        """A text without any of these has no secret that was learnt."""
        plain = (needle(part) for value in self._known for part in (value, start_of(value)))
        return {"PRIVATE KEY", *plain, *map(bytes.decode, self._disguised.clues)}

    def text(self, text: str) -> str:
        if "PRIVATE KEY" in text:
            text = self._masked(f"{PRIVATE_KEY}s", re.compile(KEY_BLOCK), MASK, text)
        if self._disguised.all:
            text = self._without_disguises(text)
        if not self._longest_first:
            self._longest_first = [self._known[value] for value in sorted(self._known, key=len, reverse=True)]
        for kind, part, pattern in self._longest_first:
            if part in text:
                text = self._masked(kind, pattern, MASK, text)
        if "…" in text or "..." in text:
            text = self._without_starts(text)
        for home in self._homes:
            text = self._masked("home paths", home, "~", text)
        return text

    def data(self, data: Any, name: str = "") -> Any:
        """Parsed JSON with each of its texts masked."""
        if isinstance(data, dict):
            return {self.text(key): self.data(item, key) for key, item in data.items()}
        if isinstance(data, list):
            return [self.data(item, name) for item in data]
        if not isinstance(data, str):
            return data
        if (masked := self.text(data)) == data and _is_named_secret(name, data):
            self.counts[f"{PASSWORD}s"] += 1
            return MASK
        return masked

    def _without_disguises(self, text: str) -> str:
        data = text.encode("utf-8", "surrogatepass")
        found = self._disguised.found_in(data)
        self.counts.update(self._known[value][0] for value in found)
        return self._disguised.masked(data).decode("utf-8", "surrogatepass") if found else text

    def _without_starts(self, text: str) -> str:
        for value in self._known:
            if len(value) > SHORTEST and start_of(value) in text:
                cuts = [cut for cut in re.findall(cut_short(value), text) if starts(value, cut)]
                for cut in sorted(cuts, key=len, reverse=True):
                    text = text.replace(cut, MASK)
        return text

    def _masked(self, kind: str, pattern: re.Pattern[str], mask: str, text: str) -> str:
        text, count = pattern.subn(mask, text)
        if count:
            self.counts[kind] += count
        return text


def _pattern(value: str) -> re.Pattern[str]:
    """A short value counts only as a word of its own."""
    if len(value) >= SHORTEST:
        return re.compile(spellings(value))
    return re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<= -[pa])|(?<=[\d\[]m)){spellings(value)}(?![A-Za-z0-9])")


def _is_named_secret(name: str, text: str) -> bool:
    return bool(text and _is_secret_name(name)) and not STAND_IN.fullmatch(text)


def _named_texts(data: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, str):
        yield name, data
    elif isinstance(data, dict):
        for key, item in data.items():
            yield "", key
            yield from _named_texts(item, key)
    elif isinstance(data, list):
        for item in data:
            yield from _named_texts(item, name)
