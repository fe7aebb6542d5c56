"""Concatenates libraries: files with the same features and different samples."""
