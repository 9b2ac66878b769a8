"""The one way in which audio leaves a store: `delete`, a deletion that `pull` passes on, `pull --free` and expiry."""
