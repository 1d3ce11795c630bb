"""Masks scrubbed values in a parcel's contents, knowing only their fingerprints."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from claude_relocate.bundle.format import BundledProject, File
from claude_relocate.bundle.writing import Contents
from claude_relocate.files.encoding import to_json
from claude_relocate.redaction.fingerprints import Fingerprint, values_matching
from claude_relocate.redaction.masking import masked_file, unbroken
from claude_relocate.redaction.values import Values
from claude_relocate.syncing.ledger import Scrub


def fingerprints_of(scrubs: Iterable[Scrub]) -> list[Fingerprint]:
    return [msgspec.convert(one, Fingerprint) for scrub in scrubs for one in scrub.fingerprints]


def scrubbed_values_in(contents: Contents, fingerprints: Sequence[Fingerprint]) -> set[str]:
    blocks = (block for file in contents.manifest.files for block in _read(contents, file))
    described = to_json(contents.manifest.projects)
    return {value for data in chain([described], blocks) for value in values_matching(fingerprints, data)}


def masked(contents: Contents, found: Collection[str]) -> Contents:
    """The same object, if it holds none of these values, nor a start of one that was cut short."""
    if not found:
        return contents
    values = Values(sorted(found))

    def holds(file: File) -> bool:
        return any(masked_file(file.name, block, values) != block for block in _read(contents, file))

    def blocks(file: File) -> Iterator[bytes | None]:
        return (masked_file(file.name, block, values) for block in _read(contents, file))

    holders = {file.name for file in contents.manifest.files if holds(file)}
    if not holders and not values.found_in(to_json(contents.manifest.projects), is_json=True):
        return contents
    kept = [file for file in contents.manifest.files if file.name not in holders or None not in blocks(file)]
    projects = [_without(values, project) for project in contents.manifest.projects]
    manifest = msgspec.structs.replace(contents.manifest, files=kept, projects=projects)
    return Contents.from_reader(manifest, lambda file: filter(None, blocks(file)))


def _read(contents: Contents, file: File) -> Iterator[bytes]:
    return unbroken(contents.read(file), file.name)


def _without(values: Values, project: BundledProject) -> BundledProject:
    """An allowed command can hold a value. Masked, it would allow something else."""
    entry = {key: value for key, value in project.entry.items() if not values.found_in(to_json(value), is_json=True)}
    return msgspec.structs.replace(project, entry=entry)
