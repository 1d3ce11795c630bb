"""The key: one age identity. It encrypts every object, and hides a session's ID in the names of its objects."""

import hmac
from functools import cached_property
from typing import IO, Any

from claude_relocate.claude.layout.profile import Profile
from claude_relocate.errors import Refused, RelocateError
from claude_relocate.files.durable import replacing
from claude_relocate.syncing.setup import key_path

KEY_VARIABLE = "CLAUDE_RELOCATE_KEY"
_PREFIX = "AGE-SECRET-KEY-1"
_TAG_LENGTH = 24


class Key:
    def __init__(self, text: str) -> None:
        self.text = text

    @classmethod
    def generate(cls) -> Key:
        return cls(str(_age().x25519.Identity.generate()))

    @classmethod
    def parse(cls, typed: str) -> Key:
        """The key alone, or in a file as `age-keygen` writes it. It never appears in an error."""
        words = [word.strip("\ufeff'\"").upper() for word in typed.split()]
        text = next((word for word in words if word.startswith(_PREFIX)), "")
        try:
            return cls(str(_age().x25519.Identity.from_str(text)))
        except _age().IdentityError:
            hint = f"it starts with {_PREFIX}; `claude-relocate sync key` prints it on a machine that syncs"
            raise Refused("the key is incomplete or mistyped", hint=hint) from None

    @classmethod
    def of(cls, profile: Profile) -> Key:
        try:
            return cls(key_path(profile).read_text("ascii", "replace").strip())
        except FileNotFoundError:
            raise RelocateError("there is no key here", hint="run `claude-relocate sync init STORE`") from None

    def save(self, profile: Profile) -> None:
        with replacing(key_path(profile), temporary=f"{key_path(profile)}.tmp") as file:
            file.write(f"{self.text}\n".encode())

    def tag(self, subject: str) -> str:
        """Stands for a session's ID, or another text, and tells nothing without the key."""
        return hmac.digest(self.text.encode(), subject.encode("utf-8", "surrogatepass"), "sha256").hex()[:_TAG_LENGTH]

    def encrypt(self, data: bytes) -> bytes:
        encrypted: bytes = _age().encrypt(data, [self._recipient])
        return encrypted

    def encrypt_file(self, source: IO[bytes], target: IO[bytes]) -> None:
        _age().encrypt_io(source, target, [self._recipient])

    def decrypt(self, data: bytes) -> bytes:
        """Raises ValueError for what was altered, or written with another key."""
        try:
            plain: bytes = _age().decrypt(data, [self._identity])
        except (_age().DecryptError, OSError) as error:
            raise ValueError(error) from None
        return plain

    def decrypt_file(self, source: IO[bytes], target: IO[bytes]) -> None:
        try:
            _age().decrypt_io(source, target, [self._identity])
        except (_age().DecryptError, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # the disk's, not the cipher's
                raise
            raise ValueError(error) from None

    @cached_property
    def _identity(self) -> Any:
        return _age().x25519.Identity.from_str(self.text)

    @cached_property
    def _recipient(self) -> Any:
        return self._identity.to_public()


def _age() -> Any:
    import pyrage  # type: ignore[import-untyped]

    return pyrage
