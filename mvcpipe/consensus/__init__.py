"""The default method: a consensus of base clusterers, learned by one classifier per view."""
