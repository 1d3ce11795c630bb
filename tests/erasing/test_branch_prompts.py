"""Which prompts a `delete` takes where turns have become a branch."""

from datetime import datetime

from claude_relocate import delete_sessions
from claude_relocate.claude.transcript.overlap import branch_id

from support.samples import line, records, write
from support.transcripts import Script


def test_a_prompt_is_told_by_its_text_and_then_by_its_time(profile, home):
    origin = Script(profile, home).turn("yes")
    branch = Script(profile, home, session=branch_id(origin.id, "first"))
    history = [("yes", records(origin.path)[0])]
    for typed, recorded in [
        ("yes", "yes"),
        ("see [Pasted text #1 +2 lines] *now*", "see a\nb\nc *now*"),
        ("/review  a.py", "<command-name>/review</command-name><command-args>a.py</command-args>"),
        ("!ls", "<bash-input>ls</bash-input>"),
    ]:
        history.append((typed, records(branch.turn(recorded).path)[-2]))
    history.append(("ls", history[-1][1]))  # it left no turn
    times = [datetime.fromisoformat(record["timestamp"]).timestamp() for _, record in history]
    prompts = [
        {"display": typed, "timestamp": time * 1000 - 40, "project": str(home), "sessionId": origin.id}
        for (typed, _), time in zip(history, times, strict=True)
    ]
    write(profile.history, b"".join(map(line, prompts)))
    delete_sessions([branch.id])
    assert records(profile.history) == [prompts[0], prompts[-1]]
