"""What `doctor` reports."""

from enum import StrEnum

import msgspec


class Kind(StrEnum):
    UNFINISHED = "unfinished"
    MOVED = "moved"
    STALE = "stale"
    AMBIGUOUS = "ambiguous"
    UNMOUNTED = "unmounted"
    GONE = "gone"
    DUPLICATE = "duplicate"
    NESTED = "nested"
    MISNAMED = "misnamed"
    UNREAD_MEMORY = "unread-memory"
    BROKEN = "broken"
    UNREADABLE = "unreadable"
    BROKEN_HOOK = "broken-hook"
    SYNC_FAILING = "sync-failing"
    TRUST_LEFT = "trust-left"
    LEFT_BEHIND = "left-behind"
    EXPIRING = "expiring"
    UNKNOWN_FIELD = "unknown-field"


class Candidate(msgspec.Struct):
    """A folder that a missing project may have become."""

    path: str
    evidence: list[str]
    doubts: list[str]
    # The command that moves the project there.
    fix: str


class Finding(msgspec.Struct):
    kind: Kind
    path: str
    message: str
    # The command that deals with it.
    fix: str | None = None
    # False for what is only good to know.
    needs_mending: bool = True
    # Whether `doctor --fix` mends it, and whether it just has.
    automatic: bool = False
    fixed: bool = False
    # Where the project went, if that is beyond doubt.
    target: str | None = None
    candidates: list[Candidate] = []
