from tests.storage.conftest import zone

__all__ = ["zone"]
