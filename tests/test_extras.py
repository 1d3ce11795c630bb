"""Without an extra, the hint suits the way in which the tool was installed."""

import sys

import pytest

from claude_relocate import RelocateError, shell
from claude_relocate.extras import require_extra


def hint_for(extra):
    with pytest.raises(RelocateError) as caught:
        require_extra(extra, "absent")
    return caught.value.hint


def test_under_pipx_it_is_injected(monkeypatch, home):
    (home / "claude-relocate").mkdir()
    (home / "claude-relocate/pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(home / "claude-relocate"))
    assert hint_for("mcp") == "run: " + shell.join(["pipx", "inject", "claude-relocate", "mcp>=2.4"])


@pytest.mark.parametrize("has_pip", [True, False])
def test_elsewhere_it_goes_into_this_python(monkeypatch, home, has_pip):
    monkeypatch.setattr(sys, "prefix", str(home))
    monkeypatch.setattr("claude_relocate.extras.find_spec", lambda name: has_pip and name == "pip")
    installer = (
        [sys.executable, "-m", "pip", "install"] if has_pip else ["uv", "pip", "install", "--python", sys.executable]
    )
    assert hint_for("sync").endswith(shell.join([*installer, "obstore>=0.12", "pyrage>=1.4"]))
