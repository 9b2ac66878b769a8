"""Copies a band's store into an archive, with ssh and rsync."""
