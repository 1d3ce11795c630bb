"""Paths are compared without their case on macOS and Windows. A volume there can be set to tell cases apart."""

import os
import sys
from pathlib import Path

from claude_relocate.claude import paths
from claude_relocate.errors import Refused
from claude_relocate.files.folders import entries_in_reach


def refuse_if_ambiguous(path: str, platform: str = sys.platform) -> None:
    """Whatever is done to the projects at or below this path would also be done to those of another folder."""
    for folder in (Path(path), *Path(path).parents) if paths.ignores_case(path, platform) else ():
        names = [entry.name for entry in entries_in_reach(folder.parent)] if folder.is_absolute() else []
        is_exact = folder.name in names or not os.path.lexists(folder)
        for other in (folder.with_name(name) for name in names if is_exact and folder.name and name != folder.name):
            if paths.same(str(other), str(folder), platform) and other.is_dir():
                raise Refused(
                    f"{folder} and {other} differ only in case, so their projects cannot be told apart",
                    hint="give its sessions one by one; `claude-relocate sessions` lists them",
                )
