"""Where a bundle's projects go on this machine, and how every path in it maps."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from claude_relocate.bundle.format import File, Manifest, ProjectRole, part_of
from claude_relocate.claude import paths
from claude_relocate.claude.layout.history import paste_name
from claude_relocate.claude.layout.memory import memory_folder
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import folder_in, repository_of_worktree
from claude_relocate.claude.layout.session import Part, StoredSession
from claude_relocate.claude.layout.task_lists import list_folder
from claude_relocate.claude.paths.rebase import Pair, Rebase
from claude_relocate.errors import UsageError
from claude_relocate.files import StrPath


class Destination:
    def __init__(
        self,
        manifest: Manifest,
        profile: Profile,
        to: StrPath | None = None,
        mapping: Mapping[str, StrPath] | None = None,
    ) -> None:
        """Without `to` or `mapping`, the old home folder maps to this one."""
        self._profile = profile
        self._memories: dict[int, Path] = {}
        home, chosen = paths.resolve(profile.home), _chosen_pairs(manifest, to, mapping or {})
        drives = [pair for project in manifest.projects for pair in drive_pairs(project.path)]
        # Of two pairs for one path, the later wins.
        rebase = Rebase([*drives, (manifest.home, home), *chosen], home)
        self.projects = [paths.resolve(rebase.path(project.path)) for project in manifest.projects]
        self.folders: list[Path] = [profile.folder(project) for project in self.projects]
        exact = [(manifest.profile, str(profile.root))]
        for project, path, folder in zip(manifest.projects, self.projects, self.folders, strict=True):
            is_chosen = any(paths.covers(old, project.path) for old, _ in chosen)
            if path == project.path and not os.path.isabs(path) and not is_chosen:
                raise UsageError(f"{path} is no path on this machine", hint="say where it goes with --to or --map")
            exact.append((folder_in(manifest.profile, project.path), str(folder)))
            exact += [(old, path) for old in (*project.aliases, project.path)]
        self.rebase = rebase.adding(exact)
        roots = [paths.resolve(rebase.path(manifest.root))] if to is not None and manifest.root else []
        self._arriving = {*self.projects, *roots}

    @property
    def outermost(self) -> list[str]:
        found: list[str] = []
        for path in sorted(set(self.projects), key=paths.components):
            if not found or not paths.covers(found[-1], path):
                found.append(path)
        return found

    def memory(self, project: int) -> Path:
        if project not in self._memories:
            self._memories[project] = memory_folder(self._profile, self.projects[project])
        return self._memories[project]

    def target(self, file: File, session: str) -> Path:
        """Where a member goes, when its session has the ID `session` here."""
        part = part_of(file)
        if isinstance(part, Part):
            return StoredSession(session, self.folders[file.project]).path_of(part, self._profile)
        if part.role is ProjectRole.MEMORY:
            return self.memory(file.project) / part.name
        if part.role is ProjectRole.TASK:
            return list_folder(self._profile, part.name)
        return self._profile.history if part.role is ProjectRole.PROMPTS else self._profile.root / paste_name(part.name)

    def folders_of(self, project: int) -> list[str]:
        """The project's folder, then those around it that arrive with it or hold it as a worktree."""
        path = self.projects[project]
        repository = [main] if (main := repository_of_worktree(path)) else []
        around = [str(parent) for parent in Path(path).parents if str(parent) in self._arriving]
        return [path, *repository, *around]


def drive_pairs(path: str, platform: str = sys.platform) -> list[Pair]:
    """How a path outside the home folder converts between Windows and WSL: `D:\\x` is `/mnt/d/x`."""
    if platform == "win32":
        match = re.match(r"/mnt/([a-z])(/|$)", path)
        return [(f"/mnt/{match[1]}", f"{match[1].upper()}:\\")] if match else []
    if paths.is_windows_path(path):
        root = "\\".join(paths.components(path)[:4])
        if re.match(r"\\\\wsl(\$|\.localhost)\\", root, re.I):
            return [(root, "/")]
        return [(path[:2] + "\\", f"/mnt/{path[0].lower()}")] if path[1] == ":" else []
    return []


def _chosen_pairs(manifest: Manifest, to: StrPath | None, mapping: Mapping[str, StrPath]) -> list[Pair]:
    chosen = [(_as_exported(old, manifest), paths.resolve(new)) for old, new in mapping.items()]
    if to is not None:
        if manifest.root is None:
            raise UsageError(
                f"--to needs one project, and the export has:{_listed(manifest)}", hint="use --map OLD=NEW"
            )
        chosen.insert(0, (manifest.root, paths.resolve(to)))
    for old, _ in chosen:
        if not any(paths.covers(old, one.path) or paths.covers(one.path, old) for one in manifest.projects):
            raise UsageError(f"the export has no project at or below {old}, but:{_listed(manifest)}")
    return chosen


def _listed(manifest: Manifest) -> str:
    return "".join(f"\n  {project.path}" for project in manifest.projects)


def _as_exported(old: str, manifest: Manifest) -> str:
    """A path of the other machine, as typed: `~` is its home."""
    old = paths.expand_home(old, manifest.home)
    if not paths.is_absolute(old):
        raise UsageError(f"{old} is not an absolute path", hint="the left side of --map is a path in the export")
    return paths.spell(old.rstrip("/") or "/")
