"""`push` and `pull`: an export on one machine and an import on the other, through the user's `ssh`.

The receiver has the whole bundle, checked, before it changes anything, so a connection that breaks leaves both sides
as they were.
"""

import tempfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import msgspec

from claude_relocate import ssh
from claude_relocate.bundle import format
from claude_relocate.bundle.format import Manifest
from claude_relocate.bundle.writing import Contents, write_bundle
from claude_relocate.changes.apply import Progress
from claude_relocate.claude import paths
from claude_relocate.claude.layout.profile import VARIABLE, Profile
from claude_relocate.errors import Refused, RelocateError, UsageError, describe
from claude_relocate.files import StrPath
from claude_relocate.files.tarball import Damaged
from claude_relocate.safe_text import counted
from claude_relocate.transfer.destination import Destination
from claude_relocate.transfer.difference import Inventory, Offered, measure, reduce_to_missing, take_inventory
from claude_relocate.transfer.importing import Imported, TrustQuestion, import_archive
from claude_relocate.transfer.selection import gather
from claude_relocate.transfer.wire import Wire

PROTOCOL = 1
# The far side greets with the newest export format that it reads. 0.2.0 does not, and reads format 1.
REMARK = f"format {format.VERSION}"


@dataclass
class Transferred:
    report: Imported
    # On the wire, in both directions.
    bytes_sent: int
    bytes_received: int
    # The Claude Code profile that was used over there.
    remote_profile: str


class _Request(msgspec.Struct, kw_only=True):
    protocol: int
    action: str
    # The project on the far side, as typed.
    path: str | None
    with_mcp: bool = False
    trust: bool = False
    rewrite_paths: bool = False
    dry_run: bool = False
    everything: bool = False
    # The newest export format that the asking side reads.
    reads_format: int = 1


class _Opening(msgspec.Struct):
    """The answer to a `push` of format 2 or later."""

    profile: str
    is_in_use: bool


class _Offer(msgspec.Struct):
    manifest: dict[str, Any]
    # For each file. 0.2.0 gives no digests.
    counts: list[int]
    digests: list[str] = []


class _Closing(msgspec.Struct):
    complete_sessions: int
    notes: list[str]


def push(
    target: str,
    project: StrPath = ".",
    *,
    everything: bool = False,
    remote_profile: str | None = None,
    with_mcp: bool = False,
    trust: bool = False,
    rewrite_paths: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Transferred:
    """Send a project's sessions to `HOST` or `HOST:PATH`. Without a path, this home folder maps to that one."""
    profile = profile or Profile()
    host, path = _host_and_path(target, project, everything)
    contents = gather(
        profile, [] if everything else [project], everything=everything, with_mcp=with_mcp, dry_run=dry_run
    )
    if not everything:
        _refuse_whole_home(contents.manifest, "push")
    options = {"trust": trust, "rewrite_paths": rewrite_paths, "dry_run": dry_run}
    with _connect(host, remote_profile) as link:
        if int(link.remark.removeprefix("format ") or 1) < format.VERSION:
            raise ssh.too_old(host)
        wire = Wire(link, host)
        wire.send(_request("receive", path, **options))
        opening = wire.receive(_Opening)
        _send(wire, contents, progress)
        report = wire.receive(Imported)
    if not opening.is_in_use:
        report.notes.append(
            f"Claude Code has not used {opening.profile} on {host} yet. If your shell there sets {VARIABLE}, "
            "name that folder with --remote-profile."
        )
    return Transferred(report, wire.sent, wire.received, opening.profile)


def pull(
    source: str,
    project: StrPath = ".",
    *,
    everything: bool = False,
    remote_profile: str | None = None,
    with_mcp: bool = False,
    trust: bool | TrustQuestion = False,
    rewrite_paths: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    profile: Profile | None = None,
) -> Transferred:
    """Fetch the sessions of `HOST:PATH` into a project. Without a path, that home folder maps to this one."""
    profile = profile or Profile()
    host, path = _host_and_path(source, project, everything)
    here = paths.resolve(profile.home if everything else project)
    inside = paths.below(here, paths.resolve(profile.home))
    path = path or (here if inside is None else "/".join(["~", *inside]))
    with _connect(host, remote_profile) as link:
        wire = Wire(link, host)
        wire.send(_request("send", path, with_mcp=with_mcp, dry_run=dry_run, everything=everything))
        manifest, offers = _receive_offer(wire, host)
        if not everything:
            _refuse_whole_home(manifest, "pull")
        options = (trust, rewrite_paths, dry_run, progress)
        report = _receive(wire, manifest, offers, profile, None if everything else here, *options)
        return Transferred(report, wire.sent, wire.received, manifest.profile)


def serve(link: ssh.Link, profile: Profile) -> None:
    """The far end of `push` and `pull`."""
    wire = Wire(link, "the other machine")
    try:
        try:
            _answer(wire, wire.receive(_Request), profile)
        except ConnectionError:
            raise
        except OSError as error:
            raise RelocateError(describe(error)) from error
    except RelocateError as error:
        wire.send([error.exit_code, error.message, error.state, error.hint], "error")
        while link.reader.read(1 << 16):  # the sender reads the error only when it has finished writing
            pass
    except EOFError:
        raise RelocateError("the connection broke", state="Nothing was changed.") from None


def _answer(wire: Wire, request: _Request, profile: Profile) -> None:
    if request.protocol != PROTOCOL:
        raise wire.confusion()
    if request.action == "send":
        return _send(wire, _asked_for(request, profile), None)
    if request.reads_format > 1:
        wire.send(_Opening(str(profile.root), profile.exists()))
    manifest, offers = _receive_offer(wire, "the other machine")
    options = (request.trust, request.rewrite_paths, request.dry_run)
    return wire.send(_receive(wire, manifest, offers, profile, request.path, *options, None))


def _asked_for(request: _Request, profile: Profile) -> Contents:
    if request.reads_format < format.VERSION:
        raise Refused("claude-relocate is newer than the one that you ran", hint="upgrade it on the machine you are at")
    projects = [] if request.everything else [request.path or "."]
    try:
        return gather(
            profile, projects, everything=request.everything, with_mcp=request.with_mcp, dry_run=request.dry_run
        )
    except RelocateError as error:
        choice = f"the profile there is {profile.root}, and --remote-profile chooses another"
        error.hint = f"{error.hint}; {choice}" if error.hint else choice
        raise


def _connect(host: str, remote_profile: str | None) -> AbstractContextManager[ssh.Link]:
    return ssh.connect(host, ["serve-transfer", *([] if remote_profile is None else ["--profile", remote_profile])])


def _request(action: str, path: str | None, **options: bool) -> _Request:
    return _Request(protocol=PROTOCOL, reads_format=format.VERSION, action=action, path=path, **options)


def _host_and_path(target: str, project: StrPath, everything: bool) -> tuple[str, str | None]:
    host, path = split_target(target)
    if everything and (path or project != "."):
        raise UsageError("--all takes every project, so it cannot go with a path")
    return host, path


def _refuse_whole_home(manifest: Manifest, command: str) -> None:
    """A terminal opens in the home folder, and nearly every project is below that."""
    root = manifest.root
    if root and paths.covers(root, manifest.home) and any(project.path != root for project in manifest.projects):
        raise UsageError(
            f"{root} is not one project: this would {command} {counted(len(manifest.projects), 'project')}",
            hint="run it in a project's folder, or add --all",
        )


def split_target(target: str) -> tuple[str, str | None]:
    """`HOST[:PATH]`, where HOST may be `user@[::1]`."""
    start = target.find("]") + 1 if "[" in target.partition(":")[0] else 0
    host, _, path = target[start:].partition(":")
    return (target[:start] + host).replace("[", "").replace("]", ""), path or None


def _send(wire: Wire, contents: Contents, progress: Progress | None) -> None:
    extents = measure(contents)
    counts, digests = [one.records for one in extents.values()], [one.digest for one in extents.values()]
    wire.send(_Offer(msgspec.to_builtins(contents.manifest), counts, digests))
    inventory = wire.receive(Inventory)
    if len(inventory.marks) != len(contents.manifest.files):
        raise wire.confusion()
    complete = reduce_to_missing(contents, extents, inventory)
    write_bundle(contents, wire, progress)  # type: ignore[arg-type]
    wire.send(_Closing(complete, contents.notes))


def _receive_offer(wire: Wire, sender: str) -> tuple[Manifest, list[Offered]]:
    offer = wire.receive(_Offer)
    try:
        manifest = format.decode_manifest(format.encode(offer.manifest))
    except Damaged as error:
        raise Refused(f"what {sender} offers cannot be imported: {error}") from None
    digests = offer.digests or [""] * len(offer.counts)
    if not len(offer.counts) == len(digests) == len(manifest.files):
        raise wire.confusion()
    return manifest, list(map(Offered, manifest.files, offer.counts, digests, strict=False))


def _receive(
    wire: Wire,
    manifest: Manifest,
    offers: list[Offered],
    profile: Profile,
    to: str | None,
    trust: bool | TrustQuestion,
    rewrite_paths: bool,
    dry_run: bool,
    progress: Progress | None,
) -> Imported:
    wire.send(take_inventory(offers, Destination(manifest, profile, to), profile))
    with tempfile.TemporaryFile() as archive:
        closing = wire.receive_bundle(archive, _Closing)
        imported = import_archive(
            archive,
            to=to,
            trust=trust,
            rewrite_paths=rewrite_paths,
            dry_run=dry_run,
            progress=progress,
            profile=profile,
        )
    imported.totals["sessions already here"] += closing.complete_sessions
    imported.notes += closing.notes
    return imported
