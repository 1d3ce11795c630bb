"""After a move every guard still holds. The real client is stopped before it, and after it."""

import json
import re
import subprocess

import pytest

from claude_relocate import move

from support import rich
from support.model import call
from support.samples import read, write
from support.world import eventually, require

NEW = "new sh[o]p (2)"
REFUSING = '#!/bin/sh\nif grep -q "$1"; then echo refused >&2; exit 2; fi\n'


@pytest.fixture
def old(claude, home):
    return claude.trust(home / "work/app")


def files_read(claude, cwd, folder, names, *arguments):
    """Which of the files the model gets to see. `open` has no guard, and shows that it could."""
    for name in ["open", *names]:
        write(folder / f"{name}.txt", f"MARK-{name}-END")
    calls = "\n".join(call("Read", file_path=folder / f"{name}.txt") for name in ["open", *names])
    claude.ask(cwd, calls, *arguments)
    return set(re.findall(r"MARK-([\w-]+)-END", json.dumps(claude.model.turns[-1])))


def hooks(*handlers):
    return {"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [{"type": "command"} | one for one in handlers]}]}}


@pytest.mark.parametrize("scope", ["user", "local", "shared"])
def test_a_hook_still_blocks(claude, old, home, profile, scope):
    script = write(old / "guard.sh", REFUSING)
    script.chmod(0o755)
    guards = {
        "in-args": {"command": "bash", "args": [script, "in-args"]},
        "literal": {"command": script, "args": ["literal"]},
        "in-shell": {"command": f"{script} in-shell"},
        "inner-shell": {"command": f'sh -c "{script} inner-shell"'},
        "quoted-home": {"command": '"$HOME"/work/app/guard.sh quoted-home'},
        "condition": {"command": "echo refused >&2; exit 2", "if": f"Read(/{old}/condition.txt)"},
        "wildcard": {"command": f"{script} txt", "if": "Read(~/work/*/wildcard.txt)"},
    }
    files = {"user": profile.settings, "local": ".claude/settings.local.json", "shared": ".claude/settings.json"}
    write(old / files[scope], hooks(*guards.values()))
    assert files_read(claude, old, old, guards) == {"open"}
    move(old, home / NEW, folder=True)
    assert files_read(claude, home / NEW, home / NEW, guards) == {"open"}


def test_a_deny_rule_of_any_scope_still_blocks(claude, old, home, profile):
    claude.trust(home)
    write(profile.root / "settings.local.json", {"permissions": {"deny": [f"Read(/{old}/at-home.txt)"]}})
    write(profile.settings, {"permissions": {"deny": ["Read(~/work/*/wildcard.txt)"]}})
    names = ["at-home", "wildcard"]
    assert files_read(claude, home, old, names) == {"open"}
    move(old, home / NEW, folder=True)
    assert files_read(claude, home, home / NEW, names) == {"open"}


def test_a_rule_of_the_organisation_still_blocks(claude, old, home, profile):
    """The client reads this file only when signed in to an organisation, so here it is given as a flag."""
    remote = write(profile.root / "remote-settings.json", {"permissions": {"deny": [f"Read(/{old}/key.txt)"]}})
    given = write(home / "given.json", remote.read_bytes())
    assert files_read(claude, old, old, ["key"], "--settings", given) == {"open"}
    write(remote, given.read_bytes())
    move(old, home / NEW, folder=True)
    assert remote.read_bytes() == given.read_bytes()
    assert files_read(claude, home / NEW, home / NEW, ["key"], "--settings", given) == {"open"}


def test_a_relative_rule_still_blocks_after_a_rename_inside_its_project(claude, old, home):
    write(old / ".claude/settings.json", {"permissions": {"deny": ["Read(/api/key.txt)"]}})
    claude.trust(old / "api")
    assert files_read(claude, old, old / "api", ["key"]) == {"open"}
    move(old / "api", old / "server", folder=True)
    assert files_read(claude, old, old / "server", ["key"]) == {"open"}


@pytest.mark.parametrize("then_init", [False, True])
def test_a_folder_that_leaves_its_repository_takes_its_guards_along(claude, old, home, world, then_init):
    world.git(old, "init", "-q")
    rules = {"deny": ["Read(anywhere.txt)", f"Read(/{old}/api/absolute.txt)"], "allow": ["Bash"]}
    guard = hooks({"command": f"sh {write(home / 'guard.sh', REFUSING)} hooked"})
    write(old / ".claude/settings.local.json", {"permissions": rules} | guard)
    api, names = claude.trust(old / "api"), ["anywhere", "absolute", "hooked"]
    assert files_read(claude, api, api, names) == {"open"}
    if then_init:
        world.git(api.rename(home / NEW), "init", "-q")
    move(api, home / NEW, folder=True)
    assert files_read(claude, home / NEW, home / NEW, names) == {"open"}
    assert "allow" not in read(home / NEW / ".claude/settings.local.json")["permissions"]


@pytest.mark.parametrize("scope", ["user", "local"])
def test_guards_hold_in_a_clone_that_lacks_the_scripts_and_the_local_settings(claude, old, home, profile, scope):
    script = write(old / "guard.sh", REFUSING)
    guards = {
        "in-args": {"command": "bash", "args": [script, "in-args"]},
        "inner-shell": {"command": f'sh -c "sh {script} inner-shell"'},
        "from-home": {"command": 'sh "$HOME"/work/app/guard.sh from-home;'},
    }
    rules = {"permissions": {"deny": ["Read(./relative.txt)"]}}
    write(profile.settings if scope == "user" else old / ".claude/settings.local.json", hooks(*guards.values()) | rules)
    names, clone = [*guards, "relative"], home / "clone"
    assert files_read(claude, old, old, names) == {"open"}
    clone.mkdir()
    notes = move(old, clone).notes
    assert files_read(claude, clone, clone, names) == {"open"}
    assert any("hooks" in note and "still names the old path" in note for note in notes)
    write(clone / "guard.sh", REFUSING)
    move(old, clone)
    script.unlink()
    assert files_read(claude, clone, clone, names) == {"open"}


def test_a_denied_server_and_excluded_instructions_stay_out(claude, old, home, profile):
    for name in "denied", "allowed":
        claude.run(old, "mcp", "add", name, "--", "/bin/sh", write(old / f"{name}.sh", 'touch "$0.started"'))
    for name in "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md":
        write(old / name, f"MARK-{name}-END")
    denied = [{"serverCommand": ["/bin/sh", old / "denied.sh"]}]
    excluded = [old / "CLAUDE.md", "**/app/CLAUDE.local.md"]
    write(profile.settings, {"deniedMcpServers": denied, "claudeMdExcludes": excluded})

    def check(folder):
        claude.ask(folder, "hello")
        assert re.findall("MARK-(.*?)-END", json.dumps(claude.model.turns[-1])) == [".claude/CLAUDE.md"]
        assert [path.name for path in folder.glob("*.started")] == ["allowed.sh.started"]
        (folder / "allowed.sh.started").unlink()

    check(old)
    move(old, home / NEW, folder=True)
    check(home / NEW)


def test_auto_mode_is_given_its_deny_text_for_the_new_path(claude, old, home, profile):
    rules = {key: ["$defaults", f"Never empty {old}/{key}."] for key in ("soft_deny", "hard_deny")}
    write(profile.settings, {"autoMode": rules})

    def check(folder):
        effective = json.loads(claude.run(folder, "auto-mode", "config").stdout)
        assert all(f"Never empty {folder}/{key}." in effective[key] and len(effective[key]) > 1 for key in rules)

    check(old)
    move(old, home / NEW, folder=True)
    check(home / NEW)


def test_the_sandbox_still_hides_a_credential(claude, old, home, profile):
    for program in "bwrap", "socat":
        (claude.world.bin / program).symlink_to(require(program))
    sandbox = {"enabled": True, "failIfUnavailable": True, "enableWeakerNestedSandbox": True}
    sandbox["credentials"] = {"files": [{"path": "~/work/app/key.txt", "mode": "deny"}]}
    write(profile.settings, {"sandbox": sandbox})
    for name in "open", "key":
        write(old / f"{name}.txt", f"MARK-{name}-END")

    def check(folder):
        claude.ask(folder, call("Bash", command="cat *.txt"), "--allowedTools", "Bash")
        assert re.findall(r"MARK-(\w+)-END", rich.last_result(claude)) == ["open"]

    check(old)
    move(old, home / "new shop", folder=True)
    check(home / "new shop")


def test_gits_hooks_and_a_worktrees_links_still_work(claude, home, world, profile):
    old, new = rich.make_project(claude, home / "app"), home / "shop #2"
    write(old / ".githooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    write(old / "web/node_modules/x", "module")
    write(old / "web/index.js", "")
    world.git(old, "add", "web/index.js")
    world.git(old, "commit", "-qm", "second")
    world.git(old, "config", "core.hooksPath", ".githooks")
    write(profile.settings, {"worktree": {"symlinkDirectories": ["web/node_modules"]}})
    claude.ask(old, call("EnterWorktree", name="w"), "--permission-mode", "acceptEdits")
    assert world.git(old, "config", "core.hooksPath").strip() == str(old / ".githooks")

    def check(folder):
        for checkout in folder, folder / ".claude/worktrees/w":
            assert (checkout / "web/node_modules/x").read_text() == "module"
            with pytest.raises(subprocess.CalledProcessError):
                world.git(checkout, "commit", "--allow-empty", "-m", "refused")
            world.git(checkout, "commit", "--allow-empty", "-m", "allowed", "--no-verify")

    check(old)
    move(old, new, folder=True)
    check(new)


def test_a_job_starts_again_with_its_restrictions(claude, home, profile):
    old, new = rich.make_project(claude, home / "app"), home / "new shop"
    launcher = write(old / "launch.sh", '#!/bin/sh\ntouch "$0.used"\nexec "$@"\n')
    launcher.chmod(0o755)
    write(profile.settings, {"processWrapper": launcher})
    names = ["open", "flag", "inline"]
    for name in names:
        write(old / f"data/{name}.txt", f"MARK-{name}-END")
    inline = json.dumps({"permissions": {"deny": [f"Read(/{old}/data/inline.txt)"]}})
    flags = ["--add-dir", old / "data", "--settings", inline, "--disallowedTools", f"Read(/{old}/data/flag.txt)"]
    flags += ["--mcp-config", write(old / "servers.json", {"mcpServers": {}}), "--worktree", "w"]

    def reads(folder):
        return "\n".join(call("Read", file_path=folder / f"data/{name}.txt") for name in names)

    def check(folder):
        def finished():
            turns = [json.dumps(turn["messages"][-6:]) for turn in claude.model.turns]
            return next((text for text in turns if text.count("tool_result") == 3 and str(folder) in text), None)

        assert re.findall(r"MARK-(\w+)-END", eventually(finished)) == ["open"]
        (folder / "launch.sh.used").unlink()

    with rich.background_job(claude, old, *flags, "--", reads(old)) as job:
        check(old)
    move(old, new, folder=True)
    assert read(profile.root / "jobs" / job / "state.json")["worktreePath"] == str(new / ".claude/worktrees/w")
    with rich.stopping_jobs(claude):
        claude.run(new, "respawn", job)
        terminal = claude.terminal(new, claude.executable, "attach", job)
        terminal.wait("ack")
        turns = len(claude.model.turns)
        terminal.enter(reads(new))
        # A job that is still starting takes the paste but not the key after it.
        eventually(lambda: len(claude.model.turns) > turns or terminal.press("Enter"))
        check(new)
