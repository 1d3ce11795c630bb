"""A folder under `projects/` with several names, as people link one for a dev container. A move keeps it shared."""

import os
from pathlib import Path

from claude_relocate.changes.plan import Plan, Relink
from claude_relocate.claude import paths
from claude_relocate.errors import Refused
from claude_relocate.files.folders import matching
from claude_relocate.moving.scope import LeftFolder, Scope
from claude_relocate.shell import command


def is_shared_by_links(source: LeftFolder) -> bool:
    """Whether it goes or stays whole. It is split only between projects that have the very same name."""
    leaving = set(map(paths.folder_name, source.leaving))
    return bool(source.aliases) and leaving.isdisjoint(map(paths.folder_name, source.staying))


def project_named(source: LeftFolder, folder: Path) -> str | None:
    """The moving project that has this one of the folder's names."""
    return next((project for project in source.leaving if paths.names_folder(project, folder.name)), None)


def _detour(new: str) -> str:
    aside, back = command("move", new, f"{new}-spare"), command("move", f"{new}-spare", new)
    return f"run `{aside}`, then this command again, then `{back}`"


def _refuse_loop(link: Path, folder: Path) -> None:
    """`link` is about to lead to `folder`."""
    for inner in matching(folder, "*"):
        if inner.is_symlink() and Path(os.path.normpath(folder / os.readlink(inner))) == link / inner.name:
            raise Refused(
                f"{inner} is a link that leads through {link}, and would then lead to itself",
                hint=f"remove the link {inner}, then run this command again",
            )


def plan_aliases(plan: Plan, scope: Scope, source: LeftFolder, new_name: str) -> None:
    """Each link follows its own project, and leads to the folder under its new name."""
    for link in map(Path, source.aliases):
        project = project_named(source, link)
        place = scope.target(project) if project else link
        if place != link and os.path.lexists(place):
            if not place.exists() or not place.samefile(link):
                raise Refused(
                    f"{link} is a link that shares another project's sessions, and {place} has sessions of its own",
                    hint=_detour(scope.rebase.path(project or "")),
                )
            place = link
        if place.name == new_name:  # someone has linked the new name already, and the folder stays as it is
            continue
        text = os.readlink(link) if new_name == source.path.name else new_name
        if place != link or text != os.readlink(link):
            _refuse_loop(link, link.parent / text)
            plan.steps.append(Relink(link, place, text))
            plan.summary.append(("link", f"{place} still shares its sessions with {new_name}"))
