"""Starts a sync: one at a time, with its failure kept for `sync status`, and cut short if there is nothing to do."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from claude_relocate.changes.exclusive import locked
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused, RelocateError, describe
from claude_relocate.extras import require_extra
from claude_relocate.files import durable
from claude_relocate.state import state_folder
from claude_relocate.syncing.exclusions import following_moves, following_renames, save_exclusions
from claude_relocate.syncing.health import FAILURE_FILE, read_failure
from claude_relocate.syncing.key import Key
from claude_relocate.syncing.outcome import Eraser, Synced
from claude_relocate.syncing.quiet import is_quiet
from claude_relocate.syncing.setup import Setup, read_setup, sync_folder, write_setup, write_sync_file
from claude_relocate.syncing.store import PARCELS, REPORTS, FolderStore, Store, is_bucket

# Its mtime is the time of the last sync that succeeded.
SUCCESS_FILE = "succeeded"
_PATIENCE_SECONDS = 600


def run_sync(
    profile: Profile,
    eraser: Eraser | None,
    *,
    dry_run: bool = False,
    by_hook: bool = False,
    progress: Callable[[int, int], None] | None = None,
    on_turn: Callable[[], None] | None = None,
) -> Synced:
    """Only a dry run goes without an `eraser`. `on_turn` is called once no other sync is running."""
    read_setup(profile)  # it refuses where sync is off, before a lock is made
    with only_sync(profile), _recording(profile, dry_run):
        if on_turn:
            on_turn()
        saved = read_setup(profile)
        with connected(profile, by_hook=by_hook) as (setup, store, key):
            listing = store.listing(REPORTS) + (store.listing(PARCELS) if store.is_listed_whole else [])
            if setup == saved and is_quiet(profile, listing):
                return Synced(dry_run)
            setup = following_renames(profile, setup)
            if setup != saved and not dry_run:  # the shell's variables work, so the hooks get them too
                write_setup(profile, setup)
            from claude_relocate.syncing.round import run_round
            from claude_relocate.syncing.work import Options, start_work

            work = start_work(profile, setup, store, key, listing, Options(eraser, dry_run, by_hook, progress))
            work.result.notes += [
                f"{path} seems to be an excluded folder or a copy of one, so it is excluded too. "
                "`sync init --include` ends that."
                for path in setup.excluded
                if path not in saved.excluded
            ]
            return run_round(work)


@contextmanager
def connected(profile: Profile, *, by_hook: bool = False) -> Iterator[tuple[Setup, Store, Key]]:
    """The store, if it is there and is the one that was set up."""
    setup, key = following_moves(profile, read_setup(profile)), Key.of(profile)
    setup = setup._replace(variables=store_variables(setup.store, setup.variables, by_hook=by_hook))
    with closing(open_store(profile, setup.store, setup.variables)) as store:
        if store.identify(key) != setup.store_id:
            hint = "run `claude-relocate sync init` with it again, which sends it all that is here"
            raise Refused(f"the store at {store.location} has been started anew", hint=hint)
        yield setup, store, key


@contextmanager
def only_sync(profile: Profile) -> Iterator[None]:
    with locked(sync_folder(profile) / "lock", _PATIENCE_SECONDS) as is_locked:
        if not is_locked:
            raise Refused("another sync is still running", hint="try again when it has ended")
        yield


def store_variables(location: str, saved: Mapping[str, str], *, by_hook: bool = False) -> dict[str, str]:
    if not is_bucket(location):
        return {}
    require_extra("sync", "obstore")
    from claude_relocate.syncing.bucket import variables_for

    return variables_for(location, saved, by_hook=by_hook)


def open_store(profile: Profile, location: str, variables: Mapping[str, str]) -> Store:
    require_extra("sync", "pyrage")
    if not is_bucket(location):
        return FolderStore(location)
    from claude_relocate.syncing.bucket import BucketStore

    return BucketStore(location, variables, sync_folder(profile) / "passing")


@contextmanager
def _recording(profile: Profile, dry_run: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not dry_run:
            earlier = read_failure(str(state_folder(profile)))
            text = describe(error) if isinstance(error, OSError | RelocateError) else f"{type(error).__name__}: {error}"
            with suppress(OSError):
                write_sync_file(profile, FAILURE_FILE, {"since": earlier[0] if earlier else time.time(), "error": text})
            with suppress(OSError, RelocateError):  # the store may be out of reach for weeks
                save_exclusions(profile)
        raise
    if not dry_run:
        durable.remove(sync_folder(profile) / FAILURE_FILE)
        (sync_folder(profile) / SUCCESS_FILE).touch(0o600)


def last_success(profile: Profile) -> float | None:
    with suppress(FileNotFoundError):
        return os.stat(sync_folder(profile) / SUCCESS_FILE).st_mtime
    return None
