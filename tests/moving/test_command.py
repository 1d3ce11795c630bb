"""The command itself: its arguments, its config file, the dry run and the backup."""

import json
import os
import subprocess

import pytest

from claude_relocate.state import state_folder

from support.samples import add_session, write


def test_an_old_path_that_matches_nothing_names_the_nearest(profile, cli):
    add_session(profile, "/w/shop")
    assert "\n  /w/shop" in cli("move", "/w/shpo", "/w/new", code=1).stderr


@pytest.mark.parametrize(
    "arguments", [("/w/a", "/w/a/"), ("/", "/x"), ("", "/x"), ("/w/a", "/w/b", "--folder", "--session", "x")]
)
def test_senseless_arguments_are_usage_errors(cli, arguments):
    cli("move", *arguments, code=2)


@pytest.mark.parametrize("content", ['{"projects": {"/w/old": ', "[]"])
def test_a_config_that_does_not_parse_is_refused_by_name(profile, cli, world, content):
    add_session(profile, "/w/old")
    write(profile.config, content)
    before = world.snapshot()
    assert str(profile.config) in cli("move", "/w/old", "/w/new", code=3).stderr
    assert world.snapshot() == before


def test_a_dry_run_prints_the_real_plan_and_writes_nothing(profile, cli, world):
    add_session(profile, "/w/old")
    before = world.snapshot()
    planned = cli("move", "/w/old", "/w/new", "--dry-run").stdout
    assert world.snapshot() == before
    assert not state_folder(profile).exists()
    assert "2 transcript lines updated" in planned
    assert cli("move", "/w/old", "/w/new").stdout.startswith(planned + "Backup: ")


@pytest.mark.needs("modes")
def test_the_backup_is_a_private_plain_archive_of_the_originals(profile, cli, world):
    transcript = add_session(profile, "/w/old")
    originals = {path: path.read_bytes() for path in (transcript, profile.config, profile.history)}
    originals[write(transcript.parent / "memory/é.md", "note")] = b"note"
    backup = cli("move", "/w/old", "/w/new", "--json").json["backup"]
    subprocess.run(["tar", "xzf", backup, "-C", world.temp], check=True)
    assert {path: (world.temp / path.relative_to("/")).read_bytes() for path in originals} == originals
    assert os.stat(backup).st_mode & 0o777 == 0o600
    assert state_folder(profile).stat().st_mode & 0o777 == 0o700


def test_settings_saved_on_windows_keep_their_form(profile, cli):
    add_session(profile, "/w/old")
    saved = b"\xef\xbb\xbf" + profile.config.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    write(profile.config, saved)
    cli("move", "/w/old", "/w/new")
    assert profile.config.read_bytes() == saved.replace(b"/w/old", b"/w/new")


def test_another_config_folder_is_used_when_named(home, cli, profile):
    transcript = add_session(profile, "/w/old")
    other = profile.root.rename(home / "other")
    profile.config.rename(other / ".claude.json")
    cli("move", "/w/old", "/w/new", env={"CLAUDE_CONFIG_DIR": str(other)})
    assert list(json.loads((other / ".claude.json").read_text())["projects"]) == ["/w/new"]
    assert (other / "projects/-w-new" / transcript.name).exists()
    assert not profile.root.exists()
