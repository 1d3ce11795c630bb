"""The records and the side file that name a session."""

import msgspec


class SessionName(msgspec.Struct, frozen=True, omit_defaults=True):
    """The default is that of a session which nobody has named."""

    title: str = ""
    id: str = ""
    at: str = ""
    # The IDs of the names that it came after.
    replaces: tuple[str, ...] = ()

    def has_seen(self, other: SessionName) -> bool:
        return other.id in ("", self.id, *self.replaces)


class TitleRecord(msgspec.Struct, rename="camel"):
    type: str = ""
    custom_title: str | None = None
    # Ours, where the records before it would give another name.
    given_name: SessionName | None = None


class TitleSidecar(msgspec.Struct, rename="camel"):
    custom_title: str = ""
    at: str = ""
