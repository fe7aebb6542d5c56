"""One parser per file format. `registry` selects it by suffix."""
