"""The records of a whole transcript, each with its place in the file."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec

from claude_relocate.claude.transcript.schemas.record import LinkedRecord, Record
from claude_relocate.files.decoding import Reader
from claude_relocate.files.salvage import whole_objects

_BRACE = ord("{")

read_record = Reader(Record)
_read_link = Reader(LinkedRecord)
_decode_plain = msgspec.json.Decoder(Record).decode


def read_records(file: IO[bytes]) -> Iterator[Record]:
    """The whole records in a transcript, but for its copies of requests."""
    start = 0
    for line in file:
        # Nearly every line is one plain record, and takes this short way.
        try:
            record = _decode_plain(line)
            record.start, record.length = start, len(line)
            records = [record] if line[0] == _BRACE else records_on(line, start)
        except ValueError, RecursionError:
            records = records_on(line, start)
        for record in records:
            if not record.type.startswith("api-request"):
                yield record
        start += len(line)


def records_on(line: bytes, offset: int) -> list[Record]:
    """The records on the line at this offset: one, unless the line is damaged."""
    try:
        record = _decode(line, offset)
    except ValueError:
        return list(_salvage(line, offset))
    if record and offset and line[0] != _BRACE:
        record.is_hidden = line.startswith(BOM_UTF8)  # as `cat` leaves it in the middle of a file
    return [record] if record else []


def _salvage(line: bytes, offset: int) -> Iterator[Record]:
    for start, end in whole_objects(line):
        with suppress(ValueError):
            record, is_hidden = _decode(line[start:end], offset + start), bool(line[:start].strip())
            # A record that was torn right after one of its parts leaves that part looking like a record.
            if record and (not is_hidden or record.session_id or record.parent_uuid or record.message_id):
                record.is_hidden = is_hidden
                yield record


def _decode(data: bytes, offset: int) -> Record | None:
    record = read_record.whole(data)
    if record is None and (link := _read_link.whole(data)):
        # A shape that we do not know may still be the parent of one that we do.
        record = Record(*msgspec.structs.astuple(link))
    if record:
        record.start, record.length = offset, len(data)
    return record
