"""Since when sync has been failing. The start hook imports this module, so it imports next to nothing."""

import json
import os
import time

FAILURE_FILE = "failure.json"
_DAY = 86400


def is_on(state: str) -> bool:
    """`state` is our folder in the profile."""
    return os.path.exists(os.path.join(state, "sync", "setup.json"))


def read_failure(state: str) -> tuple[float, str] | None:
    """When the first of the failures since the last success was, and what the latest one said."""
    try:
        with open(os.path.join(state, "sync", FAILURE_FILE), "rb") as file:
            fields = json.load(file)
        return float(fields["since"]), str(fields["error"])
    except OSError, ValueError, KeyError, TypeError:
        return None


def lasting_failure(state: str) -> str | None:
    """What to tell the user, once it has failed for a day."""
    failure = read_failure(state) if is_on(state) else None
    if not failure or time.time() - failure[0] < _DAY:
        return None
    error = "".join(filter(str.isprintable, failure[1]))
    return f"sync has been failing since {time.strftime('%Y-%m-%d %H:%M', time.localtime(failure[0]))}: {error}"
