"""Times as people type them."""

import re
from datetime import datetime, timedelta

import click

from claude_relocate.errors import UsageError

_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "mo": 30 * 86400, "y": 365 * 86400}
_WORDS = {"min": "m", "minute": "m", "hour": "h", "day": "d", "week": "w", "month": "mo", "year": "y"}


def parse_time(typed: str, *, end_of_day: bool = False) -> datetime:
    """A span before now, or a date or time. A day stands for its start, or with `end_of_day` for its end."""
    text, now = typed.strip().lower(), datetime.now()
    try:
        if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?(?: ago)?", text):
            return now.astimezone() - timedelta(seconds=float(match[1]) * _UNITS[_WORDS.get(match[2], match[2])])
        if text in ("today", "yesterday"):
            text = (now.date() - timedelta(days=1 if text == "yesterday" else 0)).isoformat()
        moment = datetime.fromisoformat(text.upper())
        is_day = re.fullmatch(r"\d{4}-?\d\d-?\d\d", text)
        return (moment + timedelta(days=1) if is_day and end_of_day else moment).astimezone()
    except KeyError, ValueError, OverflowError, OSError:
        raise UsageError(f"{typed!r} is not a span (3h, 2d, 1w), a date (2027-01-31) or yesterday") from None


def parse_since(ctx: click.Context, param: click.Parameter, typed: str | None) -> datetime | None:
    return _parameter(typed, end_of_day=False)


def parse_until(ctx: click.Context, param: click.Parameter, typed: str | None) -> datetime | None:
    return _parameter(typed, end_of_day=True)


def _parameter(typed: str | None, *, end_of_day: bool) -> datetime | None:
    try:
        return None if typed is None else parse_time(typed, end_of_day=end_of_day)
    except UsageError as error:
        raise click.BadParameter(error.message) from None


since_option = click.option(
    "--since", metavar="TIME", callback=parse_since, help="Only those active since: 3h, 2d, 1w, yesterday or a date."
)
