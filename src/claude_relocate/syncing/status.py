"""How sync stands: the machines, what waits, and the last error."""

import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import RelocateError, describe
from claude_relocate.state import state_folder
from claude_relocate.syncing.exclusions import current_setup
from claude_relocate.syncing.health import read_failure
from claude_relocate.syncing.holdings import read_holdings
from claude_relocate.syncing.ledger import Machine
from claude_relocate.syncing.objects import Objects
from claude_relocate.syncing.outcome import Synced
from claude_relocate.syncing.reports import read_reports
from claude_relocate.syncing.run import connected, last_success, only_sync, run_sync
from claude_relocate.syncing.setup import is_set_up, read_setup
from claude_relocate.syncing.store import REPORTS


@dataclass
class SyncedMachine:
    host: str
    profile: str
    is_this: bool
    # By its own clock. Another machine tells of a sync when it changed something, and else once a day.
    last_sync: datetime | None
    open_sessions: list[str]


@dataclass
class SyncStatus:
    store: str
    mapping: dict[str, str]
    excluded: list[str]
    trust: bool
    machines: list[SyncedMachine] = field(default_factory=list)
    # What a sync would do now. None if the store cannot be read.
    pending: Synced | None = None
    error: str | None = None
    failing_since: datetime | None = None


def sync_status(*, profile: Profile | None = None) -> SyncStatus:
    """It reads the store, and changes nothing."""
    profile = profile or Profile()
    setup = current_setup(profile)
    status = SyncStatus(setup.store, setup.mapping, setup.excluded, setup.trust)
    if failure := read_failure(str(state_folder(profile))):
        status.failing_since, status.error = _moment(failure[0]), failure[1]
    holdings = read_holdings(profile, setup.store_id)
    try:
        with only_sync(profile), connected(profile) as (_, store, key):
            read_reports(Objects(store, key, holdings.machine, 0), holdings.ledger, store.listing(REPORTS))
        status.pending = run_sync(profile, None, dry_run=True)
    except (RelocateError, OSError) as error:
        status.error = describe(error)
    here = platform.node(), str(profile.root)
    status.machines.append(SyncedMachine(*here, True, _moment(last_success(profile)), []))
    for machine in _others(profile, holdings.ledger.machines, holdings.machine):
        status.machines.append(SyncedMachine(machine.host, machine.profile, False, _moment(machine.time), machine.open))
    return status


def open_elsewhere(profile: Profile, session: str) -> list[SyncedMachine]:
    """The machines that had this session open when they last synced."""
    if not is_set_up(profile):
        return []
    holdings = read_holdings(profile, read_setup(profile).store_id)
    others = _others(profile, holdings.ledger.machines, holdings.machine)
    return [
        SyncedMachine(one.host, one.profile, False, _moment(one.time), one.open)
        for one in others
        if session in one.open
    ]


def _others(profile: Profile, machines: dict[str, Machine], own: str) -> list[Machine]:
    """A profile that has had several IDs counts once."""
    latest = {
        (one.host, one.profile): one
        for name, one in sorted(machines.items(), key=lambda pair: pair[1].time)
        if name != own
    }
    latest.pop((platform.node(), str(profile.root)), None)
    return [latest[place] for place in sorted(latest)]


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
