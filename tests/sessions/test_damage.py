"""Transcripts as crashes leave them: what each reader makes of them, and `branch --mend`."""

import json
import random
import re
import shutil
from datetime import timedelta

import pytest

from claude_relocate import branch_session, find_session, list_sessions, read_conversation, undo
from claude_relocate.claude.transcript.conversation import read_records
from claude_relocate.claude.transcript.overlap import Relation, read_chain, relate
from claude_relocate.claude.transcript.ownership import read_owner
from claude_relocate.claude.transcript.tree import Tree
from claude_relocate.errors import UsageError
from claude_relocate.moving.move import move
from claude_relocate.sessions.branch import plan_branch

from support.damage import DAMAGE, NULS, TORN, WHOLE, damaged, sent, shown
from support.model import call
from support.samples import records
from support.transcripts import START, Script


@pytest.mark.parametrize("case", DAMAGE)
def test_readers_load_what_the_client_does_and_mending_brings_back_the_rest(world, profile, home, case):
    change, loaded = DAMAGE[case]
    script = damaged(profile, home / "app", change)
    before = world.snapshot()
    assert shown(script.id) == loaded
    assert shown(branch_session(script.id)) == loaded
    undo()

    mended = find_session(branch_session(script.id, mend=True))
    assert shown(mended) == WHOLE
    assert (mended.project, mended.origin) == (str(home / "app"), script.id) and mended.name.endswith("(Mended)")
    undo()
    assert world.snapshot() == before


def test_the_client_loads_just_that_and_resumes_each_mended_session_whole(claude, profile, home):
    app = claude.trust(home / "app")
    for case, (change, loaded) in DAMAGE.items():
        script = damaged(profile, app, change)
        mended = branch_session(script.id, mend=True)
        assert sent(claude, app, script.id) == loaded, case
        assert sent(claude, app, mended) == WHOLE, case


def test_the_clients_own_session_is_mended_across_a_lost_tool_result(claude, profile, home):
    app = claude.trust(home / "app")
    (app / "a.txt").write_text("text")
    session = claude.ask(app, "P1\n" + call("Read", file_path=app / "a.txt"))
    claude.ask(app, "P2", "--resume", session)
    path = find_session(session).path
    # As if minutes lay between its records.
    lines = [
        re.sub(rb'"timestamp":"[^"]*"', b'"timestamp":"2026-01-01T%02d:%02d:00.000Z"' % divmod(minute, 60), line)
        for minute, line in enumerate(path.read_bytes().splitlines(keepends=True))
    ]
    path.write_bytes(b"".join(line[:99] if b'"toolUseResult"' in line else line for line in lines))
    mended = branch_session(session, mend=True)
    assert shown(session) == sent(claude, app, session) == sent(claude, app, mended) == ["P1", "P2"]


@pytest.mark.parametrize(("seconds", "bridge"), [(32, ["P2", "A2"]), (100, ["P7", "A7"])])
def test_the_client_bridges_to_the_record_just_before_or_else_to_the_one_above(claude, profile, home, seconds, bridge):
    script = Script(profile, app := claude.trust(home / "app"))

    def turn(number, at):
        script.fields["timestamp"] = (START + timedelta(seconds=at)).isoformat()
        return script.turn(f"P{number}", f"A{number}").tip

    fork = turn(1, 0)
    turn(2, 30)
    script.tip = fork
    turn(7, 20)
    script.tip = "never-written"
    turn(3, seconds)
    assert shown(script.id) == sent(claude, app, script.id) == ["P1", "A1", *bridge, "P3", "A3"]


def test_a_compaction_still_keeps_the_messages_that_are_left(claude, profile, home):
    script = Script(profile, app := claude.trust(home / "app")).turn("P1", "A1")
    kept = [script.user("P2"), script.assistant("A2"), gone := script.user("P3"), script.assistant("A3")]
    script.compact("P8", keep=kept)
    script.turn("P4", "A4")
    lines = script.path.read_bytes().splitlines(keepends=True)
    script.path.write_bytes(b"".join(line for line in lines if json.loads(line)["uuid"] != gone))
    assert sent(claude, app, branch_session(script.id, mend=True)) == ["P8", "P2", "A2", "A3", "P4", "A4"]


def test_a_gap_is_bridged_within_its_own_terminals_branch(profile, home):
    script = Script(profile, home / "app").turn("P1", "A1")
    fork = script.tip
    own = script.turn("P2", "A2").tip
    script.tip = fork
    other = script.turn("P7", "A7").tip
    script.tip = "never-written"
    own = script.turn("P3", "A3").tip
    script.tip = other
    script.turn("P8", "A8").state("last-prompt", leafUuid=own)
    assert shown(branch_session(script.id, mend=True)) == WHOLE


def test_a_mended_session_keeps_compacted_turns_subagents_and_its_project(profile, home):
    script = Script(profile, home / "first", folder=home / "app").turn("P1", "A1")
    script.subagent(script.tool("Agent", {}, "done")).turn("look")
    script.compact("P8")
    script.state("relocated", relocatedCwd=str(home / "app")).raw(TORN).turn("P2", "A2")
    mended = find_session(branch_session(script.id, mend=True))
    assert shown(mended) == ["P8", "P2", "A2"] and mended.project == str(home / "app")
    conversation = read_conversation(mended, full=True)
    assert conversation.messages[0].text == "P1" and len(conversation.subagents) == 1


def test_a_branch_names_what_it_lacks_and_can_end_at_a_lost_message(profile, home):
    script = damaged(profile, home / "app", DAMAGE["a torn record before a whole one"][0])
    assert "lacks 1 message; --mend" in plan_branch(script.id).notes[0]
    assert shown(branch_session(script.id, at=3)) == WHOLE[:3]
    with pytest.raises(UsageError):
        branch_session(script.id, at=4, mend=True)


@pytest.mark.parametrize("case", DAMAGE)
def test_a_move_rewrites_and_a_comparison_counts_every_whole_record(profile, home, case):
    script = damaged(profile, home / "app", DAMAGE[case][0])
    before = script.path.read_bytes()
    assert len(read_chain([before]).parents) == 6
    assert relate(read_chain([before]), read_chain([before[: before.index(b"P2")]])) is Relation.CONTINUES
    (home / "new").mkdir()
    move(home / "app", home / "new")
    (moved,) = list_sessions(home / "new")
    old, new = (json.dumps(str(home / name)).encode() for name in ("app", "new"))
    assert moved.path.read_bytes() == before.replace(old, new)


def harm(lines, chance):
    """The damaged file, and the numbers of the lines whose record is gone."""
    lines, gone = list(lines), set()
    for number in chance.sample(range(len(lines)), chance.randint(1, 3)):
        line, way = lines[number], chance.choice(["drop", "cut", "tear", "join", "NULs after", "NULs before"])
        part = line[: chance.randrange(1, len(line) - 2)]
        lines[number] = {
            "drop": b"",
            "cut": part + b"\n",
            "tear": part,
            "join": line[:-1],
            "NULs after": line[:-1] + NULS + b"\n",
            "NULs before": NULS + line,
        }[way]
        if way in ("drop", "cut", "tear"):
            gone.add(number)
    return b"".join(lines), gone


def tree_of(path):
    with path.open("rb") as file:
        return Tree(record for record in read_records(file) if not record.is_sidechain)


def messages_loaded(tree):
    return [record.uuid for record in tree.history(tree.leaf) if record.message]


def sessions_in(*folders):
    return [path for folder in folders for path in sorted(folder.rglob("*.jsonl")) if len(path.stem) == 36]


@pytest.mark.slow
def test_real_transcripts_damaged_at_random_keep_every_whole_record(profile, public, recent):
    chance, tried = random.Random(15), 0
    for original in sessions_in(public, recent):
        lines, wanted = original.read_bytes().splitlines(keepends=True), messages_loaded(tree_of(original))
        for _ in range(3 if len(wanted) > 5 else 0):
            data, gone = harm(lines, chance)
            whole = {json.loads(line).get("uuid") for number, line in enumerate(lines) if number not in gone}
            path = profile.projects / "-app" / original.name
            path.parent.mkdir(parents=True)
            path.write_bytes(data)

            mended = find_session(branch_session(str(path), mend=True)).path
            assert {record.get("uuid") for record in records(mended)} == whole | {None}, original.name
            assert len(records(mended)) >= len(lines) - len(gone)
            tree, left = tree_of(mended), whole.intersection(wanted)
            assert [uuid for uuid in messages_loaded(tree) if uuid in left] == [uuid for uuid in wanted if uuid in left]
            assert tree.lost() == [] and read_owner(mended) == read_owner(path)
            shutil.rmtree(profile.root)
            tried += 1
    assert tried > 50
