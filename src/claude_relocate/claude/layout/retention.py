"""Claude Code's clean-up, which deletes a session by the mtime of its transcript alone."""

from collections.abc import Iterable
from pathlib import Path

from claude_relocate.claude.layout import settings
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import KnownPaths
from claude_relocate.errors import Refused
from claude_relocate.files.git import repository_root

DEFAULT_DAYS = 30
_FOREVER_DAYS = 1_000_000
DAY = 86400
# A session counts as about to be deleted when it has less than this left.
SOON = 7 * DAY


def lifetime(profile: Profile, projects: Iterable[str] = (), known: KnownPaths | None = None) -> float:
    """The seconds for which an untouched session is sure to be kept.

    In 2.1.358 any session sweeps all projects, by the settings of its own folder. So the shortest setting counts, of
    the projects that the profile knows and of these further ones. A caller that has read the `known` paths passes them.
    """
    if (managed := _days(settings.managed_scopes(profile))) is not None:
        return DAY * managed
    usual = _days([profile.settings])
    days = [DEFAULT_DAYS if usual is None else usual]
    try:
        named = (known or KnownPaths(profile)).all
    except Refused, OSError:
        named = []
    for project in {*named, *projects}:
        if (own := _days(settings.project_scopes(project, repository_root(project) or project))) is not None:
            days.append(own)
    return DAY * min(days)


def _days(scopes: list[Path]) -> float | None:
    for days in settings.values_of("cleanupPeriodDays", scopes):
        if isinstance(days, int | float) and days >= 0:
            return min(days, _FOREVER_DAYS)
    return None
