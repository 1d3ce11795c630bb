"""A background job's state, as it may leave this machine."""

import json
from typing import Any

# Flags that take a file's path, or the same JSON inline.
_SERVERS, _SETTINGS = "--mcp-config", "--settings"
_WITH_JSON = (_SERVERS, _SETTINGS, "--managed-settings", "--agents")
_SECRET_KEYS = {"env", "headers", "apiKeyHelper", "mcpServers"}


def without_secrets(state: dict[str, Any]) -> dict[str, Any]:
    """Without a provider's keys, inline MCP servers and inline variables. Inline permission rules stay."""
    kept = {key: value for key, value in state.items() if key != "providerEnv"}
    if isinstance(flags := kept.get("respawnFlags"), list):
        kept["respawnFlags"] = _clean_flags(flags)
    return kept


def _clean_flags(words: list[Any]) -> list[Any]:
    cleaned, flag = [], ""
    for word in words:
        if not isinstance(word, str):
            continue
        if word.startswith("-"):
            flag, equals, value = word.partition("=")
            cleaned.append(flag + equals + _clean_value(flag, value))
        else:
            cleaned.append(_clean_value(flag, word))
    return cleaned


def _clean_value(flag: str, value: str) -> str:
    if flag not in _WITH_JSON or not value.lstrip().startswith("{"):
        return value
    if flag == _SERVERS:
        return '{"mcpServers":{}}'
    try:
        whole = json.loads(value)
        cleaned = json.loads(
            value, object_hook=lambda members: {k: v for k, v in members.items() if k not in _SECRET_KEYS}
        )
    except ValueError, RecursionError:
        return "{}"
    return value if cleaned == whole else json.dumps(cleaned, separators=(",", ":"))
