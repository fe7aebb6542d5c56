"""Array routines that several methods share."""
