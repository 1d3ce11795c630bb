"""A volume that tells cases apart, on a system that usually does not."""

import sys

import pytest

from claude_relocate import Refused, export, forget, move
from claude_relocate.claude.paths.case import refuse_if_ambiguous

from support.samples import add_session


@pytest.fixture
def as_on_macos(monkeypatch):
    monkeypatch.setattr(
        refuse_if_ambiguous, "__defaults__", ("darwin",) if sys.platform == "linux" else (sys.platform,)
    )


def test_a_path_is_refused_only_beside_another_folder_of_its_name(home, profile, as_on_macos):
    (home / "code/App/web").mkdir(parents=True)
    session = add_session(profile, home / "code/App/web").stem
    assert move(home / "code/App/web", home / "new", dry_run=True).totals["sessions"] == 1
    (home / "code/app").mkdir(exist_ok=True)
    if len(list((home / "code").iterdir())) == 1:  # this volume does not tell them apart
        return refuse_if_ambiguous(str(home / "code/app/web"))
    for _ in "while it is there", "once it has moved":
        for call in lambda path: move(path, home / "new"), lambda path: export(home / "a.tar.gz", [path]), forget:
            with pytest.raises(Refused, match="differ only in case"):
                call(home / "code/App/web")
        if (home / "code/App").exists():
            (home / "code/App").rename(home / "away")
    assert move(home / "code/App/web", home / "new", sessions=[session]).totals["sessions"] == 1
