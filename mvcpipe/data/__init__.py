"""Data sets, views, modalities and schemas; the archive format, downloads and benchmark recipes."""
