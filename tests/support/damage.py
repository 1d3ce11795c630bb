"""A session of three turns, and the ways in which a crash damages its transcript."""

import json
import re

from claude_relocate import read_conversation

from .transcripts import Script

NULS, TORN = b"\0" * 900, b'{"parentUuid":"ab'
WHOLE = ["P1", "A1", "P2", "A2", "P3", "A3"]
WITHOUT_P2 = ["P1", "A1", "A2", "P3", "A3"]


def at(number, change):
    return lambda lines: [*lines[:number], change(lines[number]), *lines[number + 1 :]]


# Each with the messages that the client loads.
DAMAGE = {
    "NULs after a record": (at(2, lambda line: line[:-1] + NULS + b"\n"), WHOLE),
    "NULs after the first": (at(0, lambda line: line[:-1] + NULS + b"\n"), WHOLE),
    "a torn record after a whole one": (at(2, lambda line: line[:-1] + TORN + b"\n"), WHOLE),
    "NULs before a record": (at(2, lambda line: NULS + line), WITHOUT_P2),
    "a torn record before a whole one": (at(2, lambda line: TORN + line), WITHOUT_P2),
    "a record torn before a value": (at(2, lambda line: b'{"type":' + line), WITHOUT_P2),
    "a mark of two joined files": (at(2, lambda line: b"\xef\xbb\xbf" + line), WITHOUT_P2),
    "two records on a line": (at(2, lambda line: line[:-1]), ["P1", "A1", "P2", "P3", "A3"]),
    "the last two on a line": (at(4, lambda line: line[:-1]), WHOLE[:5]),
    "a parent never written": (at(4, lambda line: re.sub(rb'(?<="parentUuid":")\w{8}', b"00000000", line)), WHOLE),
}


def damaged(profile, folder, change):
    script = Script(profile, folder)
    for number in 1, 2, 3:
        script.turn(f"P{number} word{number}", f"A{number}")
    script.path.write_bytes(b"".join(change(script.path.read_bytes().splitlines(keepends=True))))
    return script


def marks(text):
    return re.findall(r"\b[PA]\d\b", text)


def shown(session):
    return marks(" ".join(message.text for message in read_conversation(session).messages))


def sent(claude, folder, session):
    claude.ask(folder, "go on", "--resume", session)
    return marks(json.dumps(claude.model.turns[-1]["messages"]))
