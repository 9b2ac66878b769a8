"""Reading a store. Nothing here writes or locks."""
