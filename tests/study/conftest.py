from tests.storage.conftest import key, out, store, zone

__all__ = ["key", "out", "store", "zone"]
