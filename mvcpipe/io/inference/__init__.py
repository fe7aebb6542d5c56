"""Infers a `ReadPlan` from parsed tables, without changing them."""
