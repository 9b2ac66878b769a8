"""A range of a store as ordinary audio and label files, one segment in memory at a time."""
