"""Messages that wait for a person's yes, within the client's limits."""

import time

from claude_relocate.claude.live.frames import HOLD_LIMIT


class HeldMessages[T]:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held: dict[str, tuple[float, T]] = {}

    def __len__(self) -> int:
        return len(self._held)

    def items(self) -> list[T]:
        """Oldest first."""
        return [item for _, item in self._held.values()]

    def add(self, key: str, item: T) -> None:
        self._held[key] = (time.monotonic() + self._seconds, item)

    def take(self, key: str) -> T | None:
        return self._held.pop(key)[1] if key in self._held else None

    def take_expired(self) -> list[T]:
        """Those whose time is up, and the oldest ones beyond the limit."""
        now, excess = time.monotonic(), len(self._held) - HOLD_LIMIT
        keys = [key for rank, (key, (end, _)) in enumerate(self._held.items()) if rank < excess or end <= now]
        return [self._held.pop(key)[1] for key in keys]

    def take_all(self) -> list[T]:
        items, self._held = self.items(), {}
        return items
