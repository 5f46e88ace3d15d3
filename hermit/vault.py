"""Encryption at rest: JSON values under AES-256-GCM, with a key derived from the secret key."""

import hashlib
import hmac
import os
from functools import cache
from typing import Any

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.db import models

from hermit.environment import BadSetting, staged_key_file

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._cipher = AESGCM(hmac.digest(secret_key.encode(), b"hermit.vault", "sha256"))
        self.fingerprint = hmac.digest(secret_key.encode(), b"hermit.fingerprint", "sha256").hex()

    def seal(self, value: Any) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, orjson.dumps(value), _FORMAT)

    def unseal(self, sealed: bytes) -> Any:
        start = len(_FORMAT) + _NONCE_BYTES
        return orjson.loads(self._cipher.decrypt(sealed[1:start], sealed[start:], _FORMAT))


@cache
def vault() -> Vault:
    return Vault(settings.SECRET_KEY)


def check_key(stored_fingerprint: str) -> None:
    if stored_fingerprint != vault().fingerprint:
        if staged_key_file().exists():
            raise BadSetting("A key rotation was cut off. Run `hermit rotate-key` to finish it.")
        raise BadSetting(
            "The secret key is not the one that this data was encrypted with. "
            "Restore HERMIT_SECRET_KEY, or the secret.key file in the data folder."
        )


def digest(token: str) -> str:
    """How a random token is stored. It has too much entropy to need a slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class SealedField(models.Field):
    """A JSON value, encrypted whole. With `lenient`, a damaged one reads as the default."""

    def __init__(self, *, lenient: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._lenient = lenient

    def get_internal_type(self) -> str:
        return "BinaryField"

    def get_prep_value(self, value: Any) -> bytes | None:
        return None if value is None else vault().seal(value)

    def from_db_value(self, value: bytes | None, *_: Any) -> Any:
        try:
            return None if value is None else vault().unseal(bytes(value))
        except (InvalidTag, ValueError):
            if self._lenient:
                return self.get_default()
            raise
