"""Where the files that a session touched are now.

A move or an import leaves the paths in the conversation as they were, and few transcripts say which folder was the
project's then. Our log knows the moves made here. Otherwise it is a folder that is gone, and that has the project's
name or below which the session's files lie as they do in the project today.
"""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from claude_relocate.changes.log import moves_in_force
from claude_relocate.claude import paths
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.paths.rebase import after_each
from claude_relocate.errors import RelocateError


def logged_moves(profile: Profile) -> list[tuple[str, str]]:
    """Like `moves_in_force`, but a log that cannot be read has none."""
    try:
        return moves_in_force(profile)
    except OSError, RelocateError:  # what lies on disk may still tell
        return []


class TouchedFiles:
    def __init__(self, project: str | None, touched: dict[str, int], moves: list[tuple[str, str]]) -> None:
        """`touched` has each file's recorded path, with the number of the first message that used it."""
        self._project, self._touched, self._moves = project or "", touched, moves

    def now(self, path: str) -> str:
        """The file's present path, as far as can be told."""
        if path in self._from_before and paths.covers(self._project, moved := after_each(self._moves, path)):
            return moved
        votes = {root: self._votes[root] for root in self._possible_roots(path)}
        root = max(votes, key=votes.__getitem__, default=None)
        if root and not votes[root]:
            name = paths.components(self._project)[-1]
            root = next((root for root in votes if paths.components(root)[-1] == name), None)
        return self._rebased(path, root) if root else path

    def _rebased(self, path: str, root: str) -> str:
        return paths.join(self._project, paths.below(path, root) or [])

    def _possible_roots(self, path: str) -> Iterator[str]:
        """The shortest first."""
        if path in self._from_before:
            top, *parts = paths.components(path)
            separator = "\\" if paths.is_windows_path(path) else "/"
            for depth in range(1, len(parts)):
                root = separator.join([top, *parts[:depth]])
                if not os.path.isdir(root) or paths.same(paths.resolve(root), self._project):
                    yield root

    @cached_property
    def _from_before(self) -> set[str]:
        """What the session touched before anything in its present project. From then on, it had moved."""
        if not self._project:
            return set()
        inside = [number for path, number in self._touched.items() if paths.covers(self._project, path)]
        return {
            path
            for path, number in self._touched.items()
            if paths.is_absolute(path) and (not inside or number < min(inside))
        }

    @cached_property
    def _votes(self) -> Counter[str]:
        return Counter(
            root
            for path in self._from_before
            for root in self._possible_roots(path)
            if os.path.exists(self._rebased(path, root))
        )
