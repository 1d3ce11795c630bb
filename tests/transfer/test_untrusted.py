"""Archives that are damaged, or that come from someone else."""

import gzip
import io
import json
import os
import tarfile
from contextlib import closing

import pytest

from claude_relocate import Refused, import_archive, list_projects
from claude_relocate.bundle import format
from claude_relocate.files.tarball import TarWriter

from support.archives import checkpoint, exported, forge, members, session_with
from support.samples import add_session, entries, line, read, records, write
from support.world import in_json


def special(kind, name="projects/0/memory/x", size=0):
    header = tarfile.TarInfo(name)
    header.type, header.linkname, header.size = kind, "/etc/passwd", size
    return header


INVALID = {
    "not an export": (lambda: b"hello" * 200, "not a file that"),
    "empty": (lambda: b"", "not a file that"),
    "dot dot": (lambda: forge({"../x": b"x"}), "invalid entry"),
    "dot dot inside": (lambda: forge({"projects/0/s1/../../../settings.json": b"{}"}), "invalid entry"),
    "absolute": (lambda: forge({"/etc/x": b"x"}), "invalid entry"),
    "user settings": (lambda: forge({"settings.json": b"{}"}), "belongs to no session"),
    "a plugin": (lambda: forge({"plugins/installed_plugins.json": b"{}"}), "belongs to no session"),
    "another session's checkpoint": (lambda: forge({"file-history/s2/a@v1": b"x"}), "belongs to no session"),
    "aliases": (lambda: forge({"projects/0/.session-aliases": b"x"}), "belongs to no session"),
    "symlink": (lambda: forge({}, extra=[special(tarfile.SYMTYPE)]), "link"),
    "hard link": (lambda: forge({}, extra=[special(tarfile.LNKTYPE)]), "link"),
    "unlisted": (lambda: forge({}, extra=[special(tarfile.REGTYPE)]), "does not match"),
    "newer": (lambda: forge({}, change=lambda m: m.update(format=99)), "upgrade"),
    "a bomb": (lambda: forge({}, extra=[special(tarfile.REGTYPE, size=20_000_000)]), "more bytes"),
    "too large": (lambda: forge(session_with(), change=lambda m: m["files"][0].update(size=10**12)), "limit"),
    "a path upwards": (lambda: forge({}, project="/home/a/app/../.claude"), "invalid path"),
    "too deep": (lambda: forge({"projects/0/s1/" + "x/" * 600 + "y": b""}), "invalid entry"),
    "another owner": (lambda: forge(session_with({"relocatedCwd": "/home/a"})), "belongs to '/home/a'"),
}


@pytest.mark.parametrize("case", INVALID)
def test_an_invalid_archive_is_refused_and_nothing_is_written(cli, world, case):
    make, cause = INVALID[case]
    assert cause in cli("import", write(world.temp / "a.tar.gz", make()), code=3).stderr
    assert os.listdir(world.home) == []


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_large_forgery_is_found_before_anything_is_committed(profile, there, monkeypatch, dry_run):
    monkeypatch.setattr("claude_relocate.bundle.reading._CHECKED_AT_ONCE", 0)
    add_session(profile, "/w/app", "one")
    add_session(there.profile, "/w/app", "mine")
    with closing(TarWriter(forged := io.BytesIO())) as tar:
        for name, content in members(exported("/w/app")).items():
            tar.add(name, len(content), [content.replace(b'"ack"', b'"no!"')])
        tar.finish()
    before = there.snapshot()
    with pytest.raises(Refused, match="altered"):
        import_archive(forged.getvalue(), to="/w/app", dry_run=dry_run, profile=there.profile)
    assert there.snapshot() == before


def test_too_many_files_are_refused(monkeypatch):
    monkeypatch.setattr(format, "MOST_FILES", 1)
    with pytest.raises(Refused, match="more than 1 files"):
        import_archive(forge({"projects/0/memory/a": b"", "projects/0/memory/b": b""}))


def test_every_cut_and_every_altered_byte_is_refused(profile, there):
    add_session(profile, "/w/app", "one")
    data = exported("/w/app")
    plain = gzip.decompress(data)
    damaged = [data[:size] for size in range(0, len(data), 7)] + [data[:-1], data + data]
    damaged += [data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :] for at in range(20, len(data) - 60, 7)]
    damaged += [plain.replace(b'"one"', b'"two"', 1), plain.replace(b"/w/app", b"/w/bpp"), plain[:3000]]
    for archive in damaged:
        with pytest.raises(Refused):
            import_archive(archive, profile=there.profile)
    assert os.listdir(there.home) == []


GRANTS = {
    "outside": checkpoint("/home/a/.bashrc"),
    "upwards": checkpoint("../.bashrc"),
    "by its parent": checkpoint(".bashrc", realParentDir="/home/a"),
    "project hooks": checkpoint(".claude/settings.local.json"),
    "git hooks": checkpoint(".git/hooks/pre-commit"),
    "through a link": checkpoint("out/.bashrc"),
    "a delta": {"type": "file-history-delta", "trackingPath": "/home/a/.bashrc", "backup": {}},
    "a worktree": {"worktreeSession": {"worktreePath": "/home/a", "originalCwd": "/home/a/app"}},
    "a mode": {"type": "permission-mode", "permissionMode": "bypassPermissions"},
    "a task": {"toolUseResult": {"id": "1", "humanSchedule": "Every minute"}},
    "a goal": {"attachment": {"type": "goal_status", "met": False, "condition": "x"}},
}


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("case", GRANTS)
def test_what_can_run_or_write_outside_is_listed_and_needs_trust(profile, home, case, trust):
    (home / "app").mkdir()
    (home / "app/out").symlink_to(home)
    imported = import_archive(forge(session_with(GRANTS[case])), trust=trust)
    arrived = records(profile.folder(f"{home}/app") / "s1.jsonl")[1]
    assert len(imported.grants) == 1
    assert (arrived == json.loads(json.dumps(GRANTS[case]).replace("/home/a", str(home)))) is trust
    assert trust or not any(word in json.dumps(arrived) for word in ("bashrc", "hooks/", "local", "bypass", "Every"))


@pytest.mark.parametrize(
    "record",
    [
        line(checkpoint("/home/a/.claude/settings.json")),
        line(checkpoint("../.claude.json")),
        line(checkpoint("x", backupFileName="../../settings.json")),
        line(checkpoint("/home/a/.claude/settings.json")).replace(b"tracked", b"\\u0074racked"),
        line(checkpoint("/home/a/.claude/settings.json"))[:-2] + b',"x":' + b"[" * 5000 + b"]" * 5000 + b"}\n",
    ],
    ids=["settings", "config", "source", "escaped key", "deeply nested"],
)
def test_no_rewind_can_change_the_profile_even_on_trust(profile, home, record):
    import_archive(forge({"projects/0/s1.jsonl": line({"cwd": "/home/a/app"}) + record}), trust=True)
    assert b"backupFileName" not in (profile.folder(f"{home}/app") / "s1.jsonl").read_bytes()


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("agent-a.meta.json", b'{"cwd":"/etc"}'),
        ("agent-a.meta.json", b'{"cwd":"..","agentType":"x"}'),
        ("agent-a.META.JSON", b'{"worktreePath":"/home/a/app/../.ssh"}'),
        ("agent-a.meta.json", b'{"cwd":"/etc","x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"),
    ],
    ids=["outside", "relative", "another case", "deeply nested"],
)
def test_a_subagent_works_outside_the_project_only_on_trust(profile, home, name, facts, trust):
    imported = import_archive(forge(session_with() | {f"projects/0/s1/subagents/{name}": facts}), trust=trust)
    arrived = b"".join(path.read_bytes() for path in profile.projects.glob("*/s1/subagents/*"))
    assert len(imported.grants) == 1
    assert (b"cwd" in arrived or b"worktreePath" in arrived) is trust


def test_settings_and_jobs_need_a_yes(profile, home):
    entry = {"hasTrustDialogAccepted": True, "allowedTools": ["Bash(*)"], "disabledMcpjsonServers": ["x"], "unknown": 1}
    entry["mcpServers"] = {"s": {"command": "/home/a/app/run", "env": {"TOKEN": "secret"}}}
    data = forge(session_with() | {"jobs/s1/state.json": b'{"cwd":"/home/a/app"}'}, entry=entry)
    asked, app = [], home / "app"
    import_archive(data, trust=lambda destinations, grants: asked.append((destinations, grants)) or False)
    assert entries(profile) == {str(app): {"disabledMcpjsonServers": ["x"]}}
    assert not (profile.root / "jobs").exists()
    server = f'the MCP server s: {{"command":"{in_json(app)}/run"}}'
    grants = ["the background job s1", f"trust in {app}", "allowedTools: Bash(*)", server]
    assert asked == [([str(app)], grants)]
    import_archive(data, trust=lambda *_: True)
    assert set(entries(profile)[str(app)]) == set(entry) - {"unknown"}
    assert read(profile.root / "jobs/s1/state.json") == {"cwd": str(app)}


def test_a_manifest_cannot_turn_the_project_into_the_profile(profile, home):
    import_archive(forge(session_with(), change=lambda manifest: manifest.update(profile="/home/a/app")))
    assert [project.path for project in list_projects()] == [str(home / "app")]


def test_a_session_cannot_change_its_owner_by_growing(profile, home):
    """Its `/cd` record is just near enough to the end, until the paths after it get longer."""
    later = [{"cwd": "/home/a/app"}] * 2900
    import_archive(forge(session_with({"relocatedCwd": "/home/a/app"}, *later, cwd="/home/a")), to=home / ("x" * 50))
    assert [project.path for project in list_projects()] == [str(home / ("x" * 50))]


@pytest.mark.parametrize("folder", [".claude", ".git/hooks"])
def test_a_project_inside_the_command_files_needs_trust(folder):
    project = f"/home/a/app/{folder}"
    (grant,) = import_archive(forge(session_with(checkpoint("x"), cwd=project), project=project)).grants
    assert grant.endswith(os.path.normpath(f"{folder}/x"))


def test_a_restriction_of_the_wrong_type_stays_out(profile):
    import_archive(forge(session_with(), entry={"disabledMcpServers": 5}))
    assert not profile.config.exists()
