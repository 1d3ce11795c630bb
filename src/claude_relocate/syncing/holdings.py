"""What this machine knows between two syncs. Without it, the next one compares all with the store anew."""

import os
import platform
import sys
from typing import Literal

import msgspec

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.durable import replacing
from claude_relocate.files.encoding import to_json
from claude_relocate.syncing.ledger import NEVER, Ledger, Parcel, ProjectLocation, Seen, SyncStep, decoded
from claude_relocate.syncing.setup import key_path, sync_folder

HOLDINGS_FILE = "holdings.json"
# A size that no transcript has, so that its end is sent.
UNSENT = -1


class Held(msgspec.Struct, omit_defaults=True, gc=False):
    """One session here, as it was when it last agreed with the store."""

    seen: Seen = {}
    # "away" is in the archive until its project's folder is here.
    where: Literal["live", "archived", "away", "erased"] = "live"
    # Of its files. Empty while it may have something to send.
    stamp: str = ""
    # The parcels that the next one can follow.
    parcels: list[Parcel] = []
    # By the name of a side file, or by a prompt's key: its stamp, and the sync whose parcel has it.
    carried: dict[str, tuple[str, SyncStep]] = {}
    # The last record, and the sync that brought it. Then where it ends here, and where the transcript did.
    last: str = ""
    grew: SyncStep = NEVER
    end: int = 0
    size: int = 0
    # Of one that is away: its project on the machine that it came from.
    place: ProjectLocation | None = None
    # Of one that Claude Code's clean-up took: what it had seen by then.
    cleaned: Seen = {}
    # It was forgotten, and stays out of the store until it goes on.
    is_kept_out: bool = False

    def keep_parcels(self, parcels: list[Parcel]) -> None:
        """The rest must be sent again."""
        if len(parcels) < len(self.parcels) or not parcels:
            self.parcels, self.stamp, self.size = parcels, "", UNSENT


class Holdings(msgspec.Struct):
    store_id: str
    machine: str
    # Differs in a copy of the profile.
    birthmark: str
    # Of its latest sync that wrote a report, and its reports in the store with the number of versions in each.
    number: int = 0
    reports: dict[str, int] = {}
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    sessions: dict[str, Held] = {}
    # By a project's subject: the number of the version that was taken.
    projects_taken: dict[str, int] = {}
    is_trusting: bool = False
    # The scrubs that have been carried out in the profile, and by scrub the parcels that were found clean.
    scrubs_done: list[str] = []
    clean: dict[str, set[str]] = {}
    # The day on which the store's parcels were last listed.
    swept: int = 0
    # How many of the ledger's deletions it has looked for in its sessions, and the families in which it must again.
    deletions_seen: int = 0
    unsettled: set[str] = set()

    def save(self, profile: Profile) -> None:
        path = sync_folder(profile) / HOLDINGS_FILE
        with replacing(path, temporary=f"{path}.tmp") as file:
            file.write(to_json(self))


def new_holdings(profile: Profile, store_id: str) -> Holdings:
    return Holdings(store_id, os.urandom(4).hex(), _birthmark(profile))


def read_holdings(profile: Profile, store_id: str) -> Holdings:
    """A copy of a profile has what its original had, and goes on under an ID of its own."""
    new = new_holdings(profile, store_id)
    try:
        found = decoded((sync_folder(profile) / HOLDINGS_FILE).read_bytes(), Holdings)
    except FileNotFoundError, ValueError:
        return new
    if found.store_id != store_id:
        return new
    if found.birthmark != new.birthmark:
        return msgspec.structs.replace(found, machine=new.machine, birthmark=new.birthmark, number=0)
    return found


def _birthmark(profile: Profile) -> str:
    status = key_path(profile).stat()
    # Containers of one image differ only in their names. A Mac's name changes with the network.
    host = "" if sys.platform == "darwin" else platform.node()
    return f"{host}:{status.st_ino}:{status.st_ctime_ns}"
