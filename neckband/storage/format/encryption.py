"""age keys, of which the device holds only public ones. Import this only where a key is used."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from neckband.core.errors import NeckbandError

try:
    import pyrage
except ImportError:  # it has no wheel for 32-bit ARM
    raise NeckbandError("age encryption needs the pyrage package. Run 'pip install pyrage'.") from None


def read_identities(path: Path) -> list[Any]:
    """The secret keys in a file as age-keygen writes it."""
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    try:
        identities = [pyrage.x25519.Identity.from_str(line) for line in lines if line and not line.startswith("#")]
    except pyrage.IdentityError:
        identities = []
    if not identities:
        raise NeckbandError(
            f"{path} is not an age identity: UTF-8 text with a line that begins AGE-SECRET-KEY-1.\n"
            "Give the file that age-keygen wrote. If it has a passphrase, use --identity <(age -d FILE)."
        )
    return identities


def encrypt(plain: bytes, public_keys: Iterable[str]) -> bytes:
    sealed: bytes = pyrage.encrypt(plain, [pyrage.x25519.Recipient.from_str(key) for key in public_keys])
    return sealed


def public_keys_that_open(sealed: bytes, identities: list[Any]) -> list[str]:
    decrypt(sealed, identities)  # says so if none does
    keys = []
    for identity in identities:
        with contextlib.suppress(NeckbandError):
            decrypt(sealed, [identity])
            keys.append(str(identity.to_public()))
    return keys


def decrypt(sealed: bytes, identities: list[Any]) -> bytes:
    try:
        plain: bytes = pyrage.decrypt(sealed, identities)
    except pyrage.DecryptError as error:
        raise NeckbandError(
            f"The identity does not open these recordings ({error}).\n"
            "Give the secret key that matches age_recipients; --identity may be repeated."
        ) from None
    return plain
