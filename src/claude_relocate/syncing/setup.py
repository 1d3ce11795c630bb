"""How sync is set up on this machine, in `relocate/sync/`. Hooks read it, so this module imports little."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import RelocateError
from claude_relocate.files.durable import replacing
from claude_relocate.state import state_folder

SETUP_FILE = "setup.json"
ORDERS_FILE = "orders.json"


class Setup(NamedTuple):
    store: str
    # The ID in the store's `store.json`.
    store_id: str
    # Another machine's path, with the path here.
    mapping: dict[str, str]
    excluded: list[str]
    trust: bool
    # The bucket's variables as `sync init` saw them, since a hook may not have the shell's.
    variables: dict[str, str]
    # `excluded` has followed the moves up to this time.
    excluded_at: float = 0
    # What `excluded_folders` saw when it last looked.
    sighting: Mapping[str, Any] = {}


def sync_folder(profile: Profile) -> Path:
    return state_folder(profile) / "sync"


def key_path(profile: Profile) -> Path:
    return sync_folder(profile) / "key.txt"


def is_set_up(profile: Profile) -> bool:
    return os.path.exists(sync_folder(profile) / SETUP_FILE)


def read_setup(profile: Profile) -> Setup:
    if not is_set_up(profile):
        raise RelocateError("sync is not set up here", hint="run `claude-relocate sync init STORE`")
    try:
        return Setup(**read_sync_file(profile, SETUP_FILE))
    except TypeError:
        path = sync_folder(profile) / SETUP_FILE
        raise RelocateError(f"{path} is damaged", hint="run `claude-relocate sync init STORE` again") from None


def write_setup(profile: Profile, setup: Setup) -> None:
    write_sync_file(profile, SETUP_FILE, setup._asdict())


def read_sync_file(profile: Profile, name: str) -> dict[str, Any]:
    """One of the small files in that folder. One that is missing or damaged is empty."""
    try:
        return dict(json.loads((sync_folder(profile) / name).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return {}


def write_sync_file(profile: Profile, name: str, fields: dict[str, Any]) -> None:
    path = sync_folder(profile) / name
    with replacing(path, temporary=f"{path}.tmp") as file:
        file.write(json.dumps(fields).encode())
