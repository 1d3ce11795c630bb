"""What a move does to settings, rules and trust."""

import pytest

from claude_relocate import undo
from claude_relocate.moving.move import move

from support.moved import at
from support.samples import add_session, entries, read, set_entry, write
from support.world import in_rule


def test_jobs_plugins_servers_and_rules_follow(profile, cli, home):
    old, new = home / "old", home / "new"
    transcript = add_session(profile, old)

    def documents(root):
        scanned = at(profile, root, transcript)
        return {
            profile.root / "jobs/abcd1234/state.json": {"cwd": str(root), "linkScanPath": str(scanned)},
            profile.root / "plugins/installed_plugins.json": {"plugins": {"p@m": [{"projectPath": str(root)}]}},
            profile.root / "plugins/known_marketplaces.json": {
                "m": {"source": {"path": str(root / "m")}, "installLocation": str(root / "m")}
            },
            scanned.parent / "sessions-index.json": {
                "originalPath": str(root),
                "entries": [{"fullPath": str(scanned)}],
            },
        }

    for path, content in documents(old).items():
        write(path, content)
    alias = write(profile.folder("/w/lib") / ".session-aliases", f"{transcript.parent}\n{transcript.parent}-2\n")
    set_entry(profile, old, mcpServers={"s": {"command": str(old / "run"), "args": [f"--root={old}"]}})
    rules = {
        "allow": [f"Bash(sh {old.as_posix()}/x.sh)"],
        "deny": [f"Read({in_rule(old)}/.env)"],
        "additionalDirectories": [str(old / "d")],
    }
    local = write(new / ".claude/settings.local.json", {"permissions": rules})
    shared = write(new / ".claude/settings.json", {"permissions": {"ask": [f"Edit({in_rule(old)}/db/**)"]}})
    write(new / "CLAUDE.md", f"Code is in {old}.")
    write(profile.settings, {"permissions": {"deny": ["Read(~/old/secrets/**)"]}})
    set_entry(profile, home / "other")
    neighbour = write(
        home / "other/.claude/settings.local.json", {"permissions": {"deny": [f"Read({in_rule(old)}/**)"]}}
    )
    shared_before = shared.read_bytes()

    notes = cli("move", old, new).stderr
    assert {path: read(path) for path in documents(new)} == documents(new)
    assert alias.read_text() == f"{profile.folder(str(new))}\n{transcript.parent}-2\n"
    server = entries(profile)[str(new)]["mcpServers"]["s"]
    assert server == {"command": str(new / "run"), "args": [f"--root={new}"]}
    assert read(local)["permissions"] == {
        "allow": [f"Bash(sh {new.as_posix()}/x.sh)"],
        "deny": [f"Read({in_rule(old)}/.env)", f"Read({in_rule(new)}/.env)"],
        "additionalDirectories": [str(new / "d")],
        "ask": [f"Edit({in_rule(new)}/db/**)"],
    }
    assert read(profile.settings)["permissions"]["deny"] == ["Read(~/old/secrets/**)", "Read(~/new/secrets/**)"]
    assert read(neighbour)["permissions"]["deny"] == [f"Read({in_rule(old)}/**)", f"Read({in_rule(new)}/**)"]
    assert shared.read_bytes() == shared_before
    assert str(shared) not in notes  # its rule has a twin
    assert "CLAUDE.md still names" in notes


def test_a_folder_that_has_yet_to_move_is_guarded_at_once(profile, cli, home):
    old, new = home / "old", home / "new"
    add_session(profile, old)
    rules = {"allow": [f"Bash({old}/x)"], "deny": [f"Read(/{old}/.env)"]}
    write(old / ".claude/settings.local.json", {"permissions": rules})
    assert "does not exist yet" in cli("move", old, new).stderr
    old.rename(new)
    assert f"Read(/{new}/.env)" in read(new / ".claude/settings.local.json")["permissions"]["deny"]
    cli("move", old, new)
    assert read(new / ".claude/settings.local.json")["permissions"]["allow"] == [f"Bash({new}/x)"]


def test_a_managed_rule_gains_its_twin_in_the_users_settings(profile, world, monkeypatch):
    add_session(profile, "/w/old")
    write(world.temp / "managed-settings.json", {"permissions": {"deny": ["Read(//w/old/**)"]}})
    monkeypatch.setattr("claude_relocate.claude.layout.settings.managed_folder", lambda: str(world.temp))
    move("/w/old", "/w/new")
    assert read(profile.settings) == {"permissions": {"deny": ["Read(//w/new/**)"]}}


def test_trust_never_moves_onto_the_home_folder(profile, cli, home):
    add_session(profile, home / "app")
    assert "Trust does not follow" in cli("move", "app", "~").stderr
    assert entries(profile) == {str(home): {"hasTrustDialogAccepted": False}}


@pytest.mark.parametrize("up", ["work", ""], ids=["to its parent", "to the home folder"])
def test_a_move_up_widens_nothing_that_is_allowed(profile, home, up):
    old, new = home / "work/app", home / up
    add_session(profile, old)

    def settings(narrow):
        wide = [f"Edit({in_rule(old)}/**)", "Read(~/work/app/*.md)", "Read(~/work/app/a*/**)", f"Bash(rm -r {old}/*)"]
        rules = {
            "allow": [*wide, f"Edit({in_rule(narrow)}/src/**)"],
            "additionalDirectories": [str(old), str(narrow / "docs")],
        }
        return {"permissions": rules, "sandbox": {"filesystem": {"allowWrite": ["~/work/app/"]}}}

    write(profile.settings, settings(old))
    notes = move(old, new).notes
    assert read(profile.settings) == settings(new)
    assert any("permissions.additionalDirectories[0]" in note for note in notes)


def test_undo_of_a_move_down_returns_a_rule_in_settings_that_changed_since(profile, home):
    add_session(profile, home / "app")
    rules = {"permissions": {"allow": ["Edit(~/app/**)"]}}
    write(profile.settings, rules)
    move(home / "app", home / "app/web")
    write(profile.settings, read(profile.settings) | {"model": "opus"})
    undo()
    assert read(profile.settings) == rules | {"model": "opus"}
