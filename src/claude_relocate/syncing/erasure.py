"""Tells the store what was erased here, and erases here what was erased elsewhere."""

from functools import reduce
from typing import Literal

from claude_relocate.bundle.archived import ArchiveFolder
from claude_relocate.claude.transcript.ends import read_ending
from claude_relocate.errors import Refused
from claude_relocate.safe_text import counted
from claude_relocate.syncing.holdings import Held
from claude_relocate.syncing.ledger import Deletion, StoredVersion, includes, seen_by_either, went_on
from claude_relocate.syncing.orders import Orders
from claude_relocate.syncing.prompts import PROMPT, prompts_by_session
from claude_relocate.syncing.work import Work


def announce_orders(work: Work, orders: Orders) -> None:
    """A session that is gone here is deleted everywhere. One that Claude Code still has can only be forgotten."""
    if not orders.deleted and not orders.forgotten:
        return
    from claude_relocate.claude.transcript.overlap import is_branch

    archived, records = ArchiveFolder(work.profile).ids, dict(orders.records)
    for session in dict.fromkeys(orders.deleted + orders.forgotten):
        # The store has the turns of a branch before it has the branch.
        if session in archived or not (session in work.ledger.versions or is_branch(session)):
            continue
        if session not in work.stamps.sessions:
            _announce(work, session, "deleted")
            name = f"{session}.{work.step[0]}.{work.step[1]}"
            work.ledger.deletions[name] = Deletion(session, work.step, records.get(session, ""))
            _drop_prompts_of(work, session)
        elif session in orders.forgotten:
            _announce(work, session, "forgotten")


def _announce(work: Work, session: str, kind: Literal["deleted", "forgotten"]) -> None:
    held = work.holdings.sessions.get(session) or Held()
    known = seen_by_either(held.seen, held.cleaned)
    # Without a past in common, nobody can tell what went on meanwhile.
    known = known or reduce(seen_by_either, (version.seen for version in work.ledger.versions.get(session, [])), {})
    seen = seen_by_either(known, dict([work.step]))
    work.announce(StoredVersion(session, work.step, seen, last=held.last, erased=kind))
    work.holdings.sessions[session] = _without_store(work, session, seen, held.last)
    work.result.erased_there.append(session)


def discard(work: Work, session: str, reason: str) -> bool:
    """Delete a copy that is left over, here and in the store. Returns whether it is gone.

    The erasure names no last record, so it takes only the copies that this machine knows. Of any other, the machine
    that has it judges for itself, since it may know that the deletion was undone.
    """
    if (eraser := work.options.eraser) and not work.options.dry_run:
        try:
            eraser.delete(work.profile, [session], work.options.by_hook)
        except Refused as error:
            work.result.waiting.append(f"session {session} is to be deleted, since {reason}: {error.message}")
            return False
    work.stamps.sessions.pop(session, None)
    seen = seen_by_either(work.holdings.sessions.get(session, Held()).seen, dict([work.step]))
    work.announce(StoredVersion(session, work.step, seen, erased="deleted"))
    work.holdings.sessions[session] = Held(seen, "erased")
    _drop_prompts_of(work, session)
    work.result.erased_here.append(session)
    work.result.notes.append(f"Session {session} is deleted, since {reason}.")
    return True


def _drop_prompts_of(work: Work, deleted: str) -> None:
    """A branch's first prompts travelled with the session that it parted from, which is now sent anew without them."""
    from claude_relocate.claude.transcript.overlap import is_branch
    from claude_relocate.syncing.families import family_of

    kin = [one for one in work.stamps.sessions if family_of(one) == family_of(deleted)] if is_branch(deleted) else []
    for session, prompts in prompts_by_session(work.profile, kin).items() if kin else ():
        held = work.holdings.sessions.get(session, Held())
        steps = {parcel.step for parcel in held.parcels}
        sent = {name for name, (_, step) in held.carried.items() if name.startswith(PROMPT) and step in steps}
        if sent - {prompt.name for prompt in prompts}:
            held.keep_parcels([])


def _without_store(work: Work, session: str, seen: dict[str, int], last: str) -> Held:
    """If it is still here, it is sent again only once it goes on."""
    if not (found := work.stamps.sessions.get(session)):
        return Held(seen, "erased", last=last)
    with open(found.transcript(session), "rb") as file:
        ending = read_ending(file)
    return Held(seen, stamp=found.stamp, last=ending.last, end=ending.end, size=ending.size, is_kept_out=True)


def follow_erasures(work: Work, *, contested: bool) -> None:
    """A session is `contested` if it has gone on somewhere. The erased copy must be gone before that one is taken."""
    due: dict[str, StoredVersion] = {}
    for session, versions in work.ledger.versions.items():
        for erasure in versions:
            if erasure.erased and bool(work.ledger.standing(session)) == contested and _is_due(work, session, erasure):
                due[session] = erasure
    if due:
        _erase(work, due)


def _is_due(work: Work, session: str, erasure: StoredVersion) -> bool:
    held = work.holdings.sessions.get(session)
    if held and includes(held.seen, erasure.step):
        return False
    found = work.stamps.sessions.get(session)
    if found and work.locator.is_excluded(work.locator.owner_of(found.transcript(session))):
        return False
    standing = work.ledger.standing(session)
    last = _last_record(found.transcript(session)) if found else None
    is_wanted = bool(standing) and (
        last is None or erasure.erased == "forgotten" or any(one.last == last for one in standing)
    )
    if is_wanted or (last is not None and _went_on_here(last, held or Held(), erasure)):
        if found and not any(includes(one.seen, erasure.step) for one in standing):
            _keep(work, session, erasure)
        return False
    if session in work.open and erasure.erased == "deleted":
        work.result.waiting.append(f"session {session} was deleted on another machine, and is open here")
        return False
    return True


def _last_record(transcript: str) -> str:
    with open(transcript, "rb") as file:
        return read_ending(file).last


def _went_on_here(last: str, held: Held, erasure: StoredVersion) -> bool:
    return went_on(last, held.grew, erasure) if last == held.last else last != erasure.last


def _keep(work: Work, session: str, erasure: StoredVersion) -> None:
    """The machine that erased it has deleted the parcels that it knew, so it is sent whole."""
    held = work.holdings.sessions.setdefault(session, Held())
    held.seen, held.is_kept_out = seen_by_either(held.seen, erasure.seen), False
    held.keep_parcels([])
    if erasure.last:
        work.result.notes.append(f"Session {session} was erased on another machine. It is kept, since it has gone on.")


def _erase(work: Work, due: dict[str, StoredVersion]) -> None:
    here = ArchiveFolder(work.profile).ids | work.stamps.sessions.keys()
    deleted = [session for session, erasure in due.items() if erasure.erased == "deleted" and session in here]
    forgotten = [session for session, erasure in due.items() if erasure.erased == "forgotten" and session in here]
    if (eraser := work.options.eraser) and not work.options.dry_run:
        try:
            if deleted:
                eraser.delete(work.profile, deleted, work.options.by_hook)
            if forgotten:
                eraser.forget(work.profile, forgotten)
        except Refused as error:
            work.result.waiting.append(f"{counted(len(due), 'session')} erased on another machine: {error.message}")
            return
    work.result.erased_here += deleted + forgotten
    for session in deleted:
        work.stamps.sessions.pop(session, None)
        _drop_prompts_of(work, session)
    for session, erasure in due.items():
        seen = seen_by_either(work.holdings.sessions.get(session, Held()).seen, erasure.seen)
        work.holdings.sessions[session] = _without_store(work, session, seen, erasure.last)


def follow_scrubs(work: Work) -> None:
    new = {name: scrub for name, scrub in work.ledger.scrubs.items() if name not in work.holdings.scrubs_done}
    if not new:
        return
    from claude_relocate.syncing.parcel_masking import fingerprints_of

    fingerprints = fingerprints_of(new.values())
    amount = f"{counted(len(fingerprints), 'value')} that another machine has scrubbed"
    if (eraser := work.options.eraser) and not work.options.dry_run:
        try:
            eraser.scrub(work.profile, fingerprints)
        except Refused as error:
            work.result.waiting.append(f"{amount}: {error.message}")
            return
    work.holdings.scrubs_done += new
    work.result.summary.append(("scrub", amount))
