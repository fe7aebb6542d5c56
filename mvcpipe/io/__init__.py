"""Reads files and in-memory objects into data sets: files → parsed tables → a read plan → a `Dataset`."""
