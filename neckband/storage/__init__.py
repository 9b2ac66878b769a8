"""The store: its format, and how it is written, read, checked, pulled and deleted from."""
