"""Which tool results make a scheduled task. 2.1.358 restores one from any `CronCreate` call whose result has an `id`.

Other tools' results have an `id` too, and only the call tells them apart. A forged transcript may put the call after
its result, send the two in separate imports, or spell the tool's name with escapes.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from claude_relocate.files import scanning
from claude_relocate.files.blocks import blocks_of
from claude_relocate.files.salvage import whole_objects
from claude_relocate.files.splice import Cut, load, pieces

TOOL = "CronCreate"
_ANY = "*"
# With these, an escape such as `\u0043` can stand for a letter.
_LETTER_DIGITS = (b"4", b"5", b"6", b"7")


class Schedules:
    def __init__(self) -> None:
        # The calls that schedule, and those whose result has passed as another tool's.
        self._calls: set[str] = set()
        self._passed: set[str] = set()
        # Transcripts that arriving records may join. They are read only once a call or a result is in question.
        self.present: set[Path] = set()

    def note_calls(self, block: bytes, grant: Callable[[str], bool]) -> bytes:
        """The block, without any call that comes too late for its result to be held back, unless that is granted."""
        cuts = [
            Cut(start, end, b"")
            for start, end in _lines_that_may_hold(block, TOOL.encode())
            if not self._may_stay(block[start:end], grant)
        ]
        return b"".join(pieces(block, cuts)) if cuts else block

    def is_task(self, record: dict[str, Any]) -> bool:
        """For a record with a `toolUseResult`."""
        result = record["toolUseResult"]
        if not isinstance(result, dict):
            return False
        # A message that was too long to be read may answer any call.
        answered = {str(block.get("tool_use_id")) for block in _blocks(record)} if "message" in record else {_ANY}
        if "humanSchedule" in result or "id" not in result:
            return "humanSchedule" in result
        self._read_present()
        if _among(self._calls, answered):
            return True
        self._passed |= answered
        return False

    def _may_stay(self, line: bytes, grant: Callable[[str], bool]) -> bool:
        if not (records := _records_on(line)):  # the client's parser may take a line that ours does not
            return False
        if calls := _calls_in(records):
            self._read_present()
        self._calls |= calls
        return all(grant(f"the scheduled task of the call {call}") for call in sorted(_among(calls, self._passed)))

    def _read_present(self) -> None:
        transcripts, self.present = self.present, set()
        for block in (block for path in transcripts if path.is_file() for block in blocks_of(path)):
            for start, end in _lines_that_may_hold(block, TOOL.encode(), b"toolUseResult"):
                records = _records_on(block[start:end])
                self._calls |= _calls_in(records)
                for record in records:
                    if "toolUseResult" in record:
                        self.is_task(record)


def _records_on(line: bytes) -> list[dict[str, Any]]:
    try:
        return [load(line[start:end]) for start, end in whole_objects(line)]
    except ValueError, RecursionError:
        return []


def _calls_in(records: list[dict[str, Any]]) -> set[str]:
    return {str(block.get("id")) for record in records for block in _blocks(record) if block.get("name") == TOOL}


def _among(calls: set[str], answered: set[str]) -> set[str]:
    return calls if _ANY in answered else calls & answered


def _lines_that_may_hold(block: bytes, *words: bytes) -> list[tuple[int, int]]:
    """Where each starts and ends."""
    marks = [at for word in words for at in scanning.find_all(block, word)]
    marks += [at for at in scanning.find_all(block, b"\\u00") if block.startswith(_LETTER_DIGITS, at + 4)]
    lines, end = [], 0
    for mark in sorted(marks):
        if mark >= end:
            end = block.find(b"\n", mark) + 1 or len(block)
            lines.append((block.rfind(b"\n", 0, mark) + 1, end))
    return lines


def _blocks(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    message = record.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return (block for block in content if isinstance(block, dict)) if isinstance(content, list) else iter(())
