"""Secret keys for work that runs in other processes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable


class Keys(NamedTuple):
    """Where a worker finds the secret keys."""

    files: tuple[Path, ...] = ()  # for a cluster, whose workers read them from their own disks
    secrets: tuple[str, ...] = ()  # for this machine's processes, since a pipe can be read only once

    @classmethod
    def for_cluster(cls, files: Sequence[Path]) -> Self:
        if piped := [file for file in files if file.exists() and not file.is_file()]:
            raise NeckbandError(f"workers cannot read {piped[0]}. Give --identity the path of the key file on each.")
        return cls(files=tuple(file.absolute() for file in files))

    @classmethod
    def for_here(cls, files: Sequence[Path]) -> Self:
        return cls(secrets=tuple(map(str, cls(tuple(files)).identities())))

    def identities(self) -> list[Any]:
        if not self.files and not self.secrets:
            return []
        from neckband.storage.format.encryption import pyrage, read_identities  # type: ignore[attr-defined]

        keys = list(map(pyrage.x25519.Identity.from_str, self.secrets))
        for file in self.files:
            try:
                keys += read_identities(file)
            except OSError as error:
                place = f"{printable(file)} on {os.uname().nodename}"
                raise NeckbandError(f"cannot read the key {place}: {error.strerror}. Check --identity.") from None
        return keys
