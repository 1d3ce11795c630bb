"""A value in Base64, or over several lines. Every secret here is made up."""

import base64
import json
import random
import re
import textwrap

import pytest

from claude_relocate import archive_sessions, export, read_conversation, redact_conversation, render_conversation, scrub
from claude_relocate.files.blocks import BLOCK_SIZE
from claude_relocate.redaction.fingerprints import fingerprint, values_matching
from claude_relocate.redaction.values import Values

from support.leaks import holders, unpacked
from support.samples import write
from support.transcripts import Script

TOKEN = "ghp_4fJq9ZxT72mBvK0wR8sLd3Nc6YhA1uEe5PiG"
VALUES = [TOKEN, "Xk29vLq7", 'pa$$"w0rd/é?>~~', "пароль-пароль"]


@pytest.fixture(autouse=True)
def quick_fingerprints(monkeypatch):
    monkeypatch.setattr("claude_relocate.redaction.fingerprints._ROUNDS", 1)


def wrapped(text, width, between="\n"):
    return between.join(text[start : start + width] for start in range(0, len(text), width))


def longest_part_of(value, data):
    sizes = range(1, len(value) + 1)
    return max(
        (size for size in sizes for at in range(len(value) - size + 1) if value[at : at + size] in data), default=0
    )


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_base64_at_any_place_is_masked_and_still_decodes(value, encode):
    values, known = Values([value]), [fingerprint(value)]
    for start in range(60):
        before, after = random.Random(start).randbytes(start), b"and the rest"
        line = json.dumps([wrapped(encode(before + value.encode() + after).decode(), 76)]).encode()
        assert values.may_be_in(line) and values_matching(known, line) == {value}, start
        masked = values.masked(line, is_json=True)
        decoded = base64.urlsafe_b64decode(json.loads(masked)[0])
        assert len(masked) == len(line) and decoded.startswith(before) and decoded.endswith(after)
        assert longest_part_of(value.encode(), decoded[start : -len(after)]) < 3
        assert not values.found_in(masked, is_json=True)


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("between", ["\n", "\r\n", "\n    ", " \n"])
def test_a_value_that_wraps_anywhere_is_masked_and_the_lines_stay(value, between):
    values, known = Values([value]), [fingerprint(value)]
    for start in range(16):
        text = wrapped(f"{'.' * start}{value}.", 16, between)
        for spell, read in (str, bytes.decode), (json.dumps, json.loads):
            data = spell(text).encode()
            assert values.may_be_in(data) and values_matching(known, data) == {value}, (start, spell)
            masked = values.masked(data, is_json=spell is json.dumps)
            lines = read(masked).split(between)
            assert (len(masked), len(lines)) == (len(data), text.count("\n") + 1)
            assert re.fullmatch(rf"\.{{{start}}}(\*|\[redacted\**\])+\.", "".join(lines))


def test_words_that_wrap_and_the_numbers_of_a_file_that_was_read():
    phrase = "correct horse battery staple"
    data = json.dumps(textwrap.fill(f"it is {phrase} now", 20)).encode()
    assert values_matching([fingerprint(phrase)], data) == {phrase}
    assert json.loads(Values([phrase]).masked(data, is_json=True)) == "it is [redacted***]\n[redacted****] now"
    for mark in "\t", "→":
        data = json.dumps(f"     1{mark}{TOKEN[:30]}\n     2{mark}{TOKEN[30:]}", ensure_ascii=False).encode()
        assert json.loads(Values([TOKEN]).masked(data, is_json=True)).endswith(f"*]\n     2{mark}[redacted]")


def test_a_part_of_a_value_at_the_end_of_a_line_is_no_copy():
    assert not Values([TOKEN]).found_in(f"{TOKEN[:20]}\nother\n{TOKEN[20:]}".encode())


@pytest.fixture
def disguised(profile, home):
    """A session that has the token three ways, and the parts of the two disguises that must go."""
    encoded = base64.b64encode(f"me:{TOKEN}:".encode()).decode()
    script = Script(profile, home / "app").turn(f"use {TOKEN}")
    script.tool("Bash", {"command": "cat auth"}, f"{encoded}\n{wrapped(TOKEN, 25)}")
    across_blocks = "x" * (BLOCK_SIZE - 10) + wrapped(TOKEN, 25)
    write(script.path.with_suffix("") / "tool-results/out.txt", across_blocks)
    return script, [encoded[4:20], encoded[40:56], TOKEN[10:25], TOKEN[25:]]


def test_scrub_leaves_none_in_any_file_or_archive(disguised, profile):
    _, parts = disguised
    archive_sessions(None)
    assert all(len(holders(part, profile.root)) >= 2 for part in parts)
    assert not scrub(TOKEN).failures
    assert not any(holders(part, profile.root) for part in parts)


def test_what_is_redacted_for_others_has_none(disguised, home):
    script, parts = disguised
    redact_conversation(conversation := read_conversation(script.id))
    export(home / "out.tar.gz", sessions=[script.id], redact=True)
    for shared in render_conversation(conversation, "json").encode(), unpacked((home / "out.tar.gz").read_bytes()):
        assert b"cat auth" in shared and not any(part.encode() in shared for part in parts)
