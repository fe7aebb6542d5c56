"""Array routines that only the papers' methods use."""
