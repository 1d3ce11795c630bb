"""Takes a change out of a JSON document that has been changed again since."""

from typing import Any

_ABSENT: Any = object()
_DEFINITION_KEYS = {"command", "url"}


def merge_documents(base: Any, wanted: Any, current: Any) -> Any:
    """Make the changes from `base` to `wanted` in `current`. Where both changed one value, `current` wins."""
    if current == base:
        return wanted
    if wanted == base or current is _ABSENT:
        return current
    if isinstance(current, dict):
        if wanted is _ABSENT and not _DEFINITION_KEYS.isdisjoint(current):
            return current  # the rest of a server or a hook is of no use without what was changed, nor the reverse
        return _merge_dicts(_or_empty(base, dict), _or_empty(wanted, dict), current)
    if isinstance(current, list):
        return _merge_lists(_or_empty(base, list), _or_empty(wanted, list), current)
    return current


def _or_empty(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else kind()


def _merge_dicts(base: dict[str, Any], wanted: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    merged = {
        key: merge_documents(base.get(key, _ABSENT), wanted.get(key, _ABSENT), current.get(key, _ABSENT))
        for key in current | wanted
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _merge_lists(base: list[Any], wanted: list[Any], current: list[Any]) -> list[Any]:
    if len(base) != len(wanted):  # items came or went
        kept = [item for item in current if item in wanted or item not in base]
        return kept + [item for item in wanted if item not in base and item not in kept]
    # Items changed in place, and their order may matter.
    if _is_aligned(base, current):
        return list(map(merge_documents, base, wanted, current, strict=False))
    return [wanted[base.index(item)] if item in base else item for item in current]


def _is_aligned(base: list[Any], current: list[Any]) -> bool:
    """Whether each item is still at its position, changed or not."""
    if len(current) != len(base):
        return False
    return not any(new != old and new in base for old, new in zip(base, current, strict=True))
