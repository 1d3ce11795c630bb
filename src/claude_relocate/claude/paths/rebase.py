"""Mapping old paths to new ones: as a whole value, inside text, inside a shell command, or in a permission rule."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from claude_relocate.claude import paths
from claude_relocate.claude.paths.shell_words import Position, runs_script

Pair = tuple[str, str]

# In text, a path starts after no part of another one, and ends where no longer name goes on.
_BEFORE = r"(?<![\w.~*-])"
_AFTER = r"(?![\w+@~#%=$^-]|\.+[\w-])"
_HOME_SPELLINGS = ("~", "$HOME", "${HOME}", '"$HOME"', '"${HOME}"')
_WINDOWS_HOME_SPELLINGS = ("$USERPROFILE", "$env:USERPROFILE", "%USERPROFILE%")
_FILE_TOOLS = "Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep|Cd"
FILE_RULE = re.compile(rf"({_FILE_TOOLS})\((.*)\)", re.S)
_PATH_RULE = re.compile(rf"({_FILE_TOOLS})\((//|~/)(.*)\)", re.S)


class Rebase:
    """Pairs of an old and a new folder. The deepest old folder that covers a path decides; of equal ones, the last."""

    def __init__(self, pairs: Iterable[Pair], home: str = "", platform: str = sys.platform) -> None:
        listed = [(old, new) for old, new in pairs]
        # A repeated pair counts where it stands last.
        self.pairs = list(reversed(dict.fromkeys(reversed(listed))))
        self.home = home
        self._platform = platform
        self._answers: dict[str, str] = {}
        self._targets = {paths.identity(old, platform): (old, new) for old, new in self.pairs}

    def __bool__(self) -> bool:
        return any(old != new for old, new in self.pairs)

    def adding(self, pairs: Iterable[Pair]) -> Rebase:
        return Rebase([*self.pairs, *pairs], self.home, self._platform)

    def backward(self) -> Rebase:
        """From the new folders to the old ones."""
        return Rebase([(new, old) for old, new in self.pairs], self.home, self._platform)

    def path(self, path: str) -> str:
        if path not in self._answers:
            self._answers[path] = self._find(path)
        return self._answers[path]

    def _find(self, path: str) -> str:
        if not self._targets or not paths.is_absolute(path):
            return path
        name = paths.identity(path, self._platform)
        for depth in range(len(name), 0, -1):
            if pair := self._targets.get(name[:depth]):
                old, target = pair
                if old == target:  # it stays, in whichever spelling
                    return path
                if paths.is_windows_path(path) and "\\" not in path:
                    target = paths.config_key(target)
                ending = [""] if path.endswith(("/", "\\")) and len(name) > 1 else []
                return paths.join(target, paths.components(path)[depth:] + ending)
        return path

    def key(self, key: str) -> str:
        """A project's key in the config. Editors on Windows look under a lower-case drive, so that one keeps it."""
        moved = paths.config_key(self.path(key))
        return moved[0].lower() + moved[1:] if key[:1].islower() else moved

    def moves(self, path: str) -> bool:
        return self.path(path) != path

    def file(self, path: str) -> str:
        """A path that may be relative. Then only its separators change, between Windows and other systems."""
        if self._separators and not paths.is_absolute(path):
            return path.replace(*self._separators)
        return self.path(path)

    @cached_property
    def _separators(self) -> Pair | None:
        """The old and the new one, if the pairs lead from one kind of system to the other."""
        for old, new in self.pairs:
            if paths.is_windows_path(old) != paths.is_windows_path(new):
                return ("\\", "/") if paths.is_windows_path(old) else ("/", "\\")
        return None

    def text(self, text: str) -> str:
        return self._replace(text, lambda start, path: path)

    def command(self, command: str) -> str:
        """Like `text`, but the new path is escaped for the quotes that it lands in, and another machine's stays."""
        return self._script(command, [])

    def argument(self, word: str) -> str:
        """A value that no shell reads. Another machine's path stays."""
        return str(self.arguments([word])[0])

    def arguments(self, words: list[Any]) -> list[Any]:
        """A program and its arguments."""
        strings = [str(word) for word in words]
        return [self._word(word, strings[:n]) if isinstance(word, str) else word for n, word in enumerate(words)]

    def _word(self, word: str, previous: list[str]) -> str:
        if runs_script(previous):
            return self._script(word, previous)
        return self._replace(
            word, lambda start, path: None if Position(previous, word[:start], "").is_elsewhere else path
        )

    def _script(self, script: str, launcher: list[str]) -> str:
        def placed(start: int, path: str) -> str | None:
            position = Position.after(script[:start])
            if position.is_elsewhere:
                return None
            if paths.is_windows_path(path) or (path.startswith("\\") and paths.is_windows_path(self.home)):
                return path if position.open_quote else _quote_names(path)
            return position.escape(path)

        return script if Position(launcher, "", "").is_elsewhere else self._replace(script, placed)

    def rule(self, rule: str) -> str:
        """A permission rule. In those for files, `//` starts an absolute path and the rest is a gitignore pattern."""
        match = _PATH_RULE.fullmatch(rule)
        if not match:
            return self.command(rule) if rule.startswith(("Bash(", "PowerShell(", "Monitor(")) else self.text(rule)
        tool, anchor, pattern = match.groups()
        home = as_pattern(self.home)
        whole = f"{home}/{pattern}" if anchor == "~/" else f"/{pattern}"
        for old, new in sorted(dict(self.pairs).items(), key=lambda pair: -len(pair[0])):
            for spelling in as_pattern(old), old, f"/{paths.config_key(old)}":
                if (rest := self._below_in_rule(whole, spelling, old)) is not None:
                    moved = paths.join(as_pattern(new), [*rest, ""] if whole.endswith("/") else rest)
                    if old == new:
                        return rule
                    if anchor == "~/" and moved.startswith(home + "/"):
                        return f"{tool}(~{moved[len(home) :]})"
                    return f"{tool}(/{moved})"
        return rule

    def _below_in_rule(self, pattern: str, spelling: str, folder: str) -> list[str] | None:
        """A rule spells C:\\Work as /c/Work, which no longer shows that its case does not count."""
        if not paths.is_windows_path(folder):
            return paths.below(pattern, spelling, self._platform)
        rest = paths.below(pattern.lower(), spelling.lower())
        return rest and paths.components(pattern)[-len(rest) :]

    def _replace(self, text: str, placed: Callable[[int, str], str | None]) -> str:
        """`placed` spells a new path for an offset in the text, or gives None to leave the old one there."""

        def replacement(match: re.Match[str]) -> str:
            new = self._spellings.get(match[0]) or self._spellings.get(match[0].lower())
            if new is None or (spelled := placed(match.start(), new[1])) is None:
                return match[0]
            return new[0] + spelled

        return self._pattern.sub(replacement, text) if self.pairs else text

    @cached_property
    def _spellings(self) -> dict[str, Pair | None]:
        """Each way to write an old folder, in lower case where case does not count.

        It leads to the new folder, as a prefix that a shell expands and a literal rest, or to None if it stays.
        """
        found: dict[str, Pair | None] = {}
        for old, new in self.pairs:
            for spelling, target in self._ways(old, new).items():
                key = spelling.lower() if paths.ignores_case(old, self._platform) else spelling
                found[key] = None if old == new else target
        return found

    def _ways(self, old: str, new: str) -> dict[str, Pair]:
        ways = {old.replace(" ", "\\ "): ("", new)}
        if self._platform == "darwin":
            ways[unicodedata.normalize("NFD", old)] = ("", new)
        if paths.is_windows_path(old):
            ways |= {before: ("", after) for before, after in _ways_on_windows(old, new)}
        ways[old] = ("", new)
        if self.home and (inside := paths.below(old, self.home, self._platform)):
            stays = paths.below(new, self.home, self._platform)
            is_windows = paths.is_windows_path(old)
            for home in _HOME_SPELLINGS + _WINDOWS_HOME_SPELLINGS if is_windows else _HOME_SPELLINGS:
                for slash in "/\\" if is_windows else "/":
                    ways[slash.join([home, *inside])] = (home, slash.join(["", *stays])) if stays else ("", new)
        return ways

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        ways = {way: paths.ignores_case(old, self._platform) for old, new in self.pairs for way in self._ways(old, new)}
        longest_first = sorted(ways, key=len, reverse=True)
        spellings = "|".join(f"(?i:{re.escape(way)})" if ways[way] else re.escape(way) for way in longest_first)
        return re.compile(f"{_BEFORE}(?:{spellings}){_AFTER}")


def after_each(moves: Iterable[Pair], path: str) -> str:
    """Where a path ends up after moves that were made one after another. A `Rebase` makes its moves all at once."""
    for old, new in moves:
        if (inside := paths.below(path, old)) is not None:
            path = paths.join(new, inside)
    return path


def _ways_on_windows(old: str, new: str) -> Iterator[Pair]:
    r"""C:\x is also C:/x, C:\\x between quotes, /c/x in Git Bash and /mnt/c/x in WSL."""
    yield paths.config_key(old), paths.config_key(new)
    yield old.replace("\\", "\\\\"), new.replace("\\", "\\\\")
    yield paths.config_key(old).replace(" ", "\\ "), paths.config_key(new)
    if old[1] == ":":
        for mount in "", "/mnt", "/cygdrive":
            moved = mount + with_slashes(new) if new[1:2] == ":" else paths.config_key(new)
            yield mount + with_slashes(old), moved
            yield mount + with_slashes(old).replace(" ", "\\ "), moved


def _quote_names(path: str) -> str:
    """C:/"new app"/x is one word to Git Bash, PowerShell and cmd alike. We cannot know which of them runs it."""

    def quoted(name: re.Match[str]) -> str:
        if re.fullmatch(r"[\w.:+=@-]+", name[0]):
            return name[0]
        return f"'{name[0]}'" if re.search("[$`]", name[0]) else f'"{name[0]}"'

    return re.sub(r"[^\\/]+", quoted, path)


def with_slashes(path: str) -> str:
    """Rules spell C:\\x as /c/x."""
    if not paths.is_windows_path(path):
        return path
    return "/" + path[0].lower() + paths.config_key(path)[2:] if path[1] == ":" else paths.config_key(path)


def as_pattern(path: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", with_slashes(path))
