"""Corrections for errors that most base clusterers share, and which their consensus therefore keeps."""
