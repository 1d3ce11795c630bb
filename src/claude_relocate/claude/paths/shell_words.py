"""What a path's position in a command line means: which quotes it is in, and whether it is on this machine."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# A word, whose last quote may still be open, or the sign that ends a command or redirects it.
_TOKEN = re.compile(r"""(?:\\.?|'[^']*'?|"(?:\\.?|[^"\\])*"?|[^\s;|&()<>`'"\\])+|[;|&()<>`\n]""", re.S)
_QUOTED = re.compile(r"""\\(.?)|'([^']*)('?)|"((?:\\.?|[^"\\])*)("?)""", re.S)
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_SCRIPT_FLAG = re.compile("-[a-z]*c")
# As scp and rsync write it. In `PATH=bin:/srv/app` and `unix:/srv/app/socket`, what precedes the colon is no host.
_HOST = re.compile(
    r"(?:[\w-]+(?<!PATH)(?<!DIRS)=)?(?!(?:file|unix|sqlite|link|path):|\$\{?\w*PATH\b)"
    r"(?:[^\s:=/@]+@)?(?:[\w.-]{2,}|\$\{?\w+\}?|\[[\w:.%]+\]):"
)
# As in `"$ROOT"/app`, where `/app` is only the end of a path.
_EXPANSION = re.compile(r"(?:\$\w+|\$\{[^}]*\}|\$\(.*\))$")
_REMOTE_SHELLS = ("ssh", "autossh", "mosh")
_SSH_OPTION_WITH_VALUE = re.compile("-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")
_CONTAINER_TOOLS = {"docker", "docker-compose", "podman", "kubectl", "nerdctl", "lxc", "incus"}


class Position(NamedTuple):
    """The end of a shell line that has been cut off."""

    # The whole words of the last command, and the start of the word that was cut, without their quotes.
    words: list[str]
    start: str
    open_quote: str

    @classmethod
    def after(cls, line: str) -> Position:
        # Quoting starts afresh in a substitution, even between double quotes.
        outer, opening, inner = line.rpartition("$(")
        if opening and ")" not in inner and cls.after(outer).open_quote != "'":
            return cls.after(inner)
        words: list[str] = []
        for token in _TOKEN.finditer(line):
            if token[0] in ";|&()<>`\n":
                words = []
            elif token.end() < len(line):
                words.append(_unquoted(token[0])[0])
            else:
                return cls(words, *_unquoted(token[0]))
        return cls(words, "$()" if line.endswith(")") else "", "")

    @property
    def script(self) -> Position | None:
        """The same position for the inner shell of `sh -c '...'`."""
        return Position.after(self.start) if runs_script(self.words) else None

    def escape(self, path: str) -> str:
        """So that the path stays one word here."""
        path = script.escape(path) if (script := self.script) else path
        if self.open_quote == "'":
            return path.replace("'", "'\\''")
        return re.sub(r'["$`\\]' if self.open_quote else r"[^\w@%+=:,./\x80-\U0010ffff-]", r"\\\g<0>", path)

    @property
    def is_elsewhere(self) -> bool:
        """Whether a path here is one of another machine or of a running container, or lies below another folder."""
        if _HOST.fullmatch(self.start) or _EXPANSION.search(self.start) or _runs_elsewhere(self.words):
            return True
        return (script := self.script) is not None and script.is_elsewhere


def runs_script(words: Sequence[str]) -> bool:
    """Whether the word after these is a shell's script."""
    has_shell = any(_program(word) in _SHELLS for word in words)
    return has_shell and _SCRIPT_FLAG.fullmatch(words[-1]) is not None


def _runs_elsewhere(words: Sequence[str]) -> bool:
    programs = [_program(word) for word in words]
    if "exec" in words and _CONTAINER_TOOLS.intersection(programs[: words.index("exec")]):
        return True
    start = next((index for index, program in enumerate(programs) if program in _REMOTE_SHELLS), None)
    if start is None or not {"rsync", "scp"}.isdisjoint(programs[:start]):  # rsync -e ssh
        return False
    rest = iter(words[start + 1 :])
    for word in rest:
        if not word.startswith("-"):  # the host
            return True
        if _SSH_OPTION_WITH_VALUE.fullmatch(word):
            next(rest, None)
    return False


def _program(word: str) -> str:
    return re.split(r"[\\/]", word)[-1].removesuffix(".exe")


def _unquoted(word: str) -> tuple[str, str]:
    """Its value, and the quote that it leaves open."""
    open_quote = ""

    def value(match: re.Match[str]) -> str:
        nonlocal open_quote
        escaped, single, single_end, double, double_end = match.groups()
        if escaped is not None:
            return escaped
        open_quote = "" if single_end or double_end else match[0][0]
        return single if single is not None else re.sub(r'\\(["$`\\])', r"\1", double)

    return _QUOTED.sub(value, word), open_quote
