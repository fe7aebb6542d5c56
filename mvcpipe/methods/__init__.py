"""What all estimators share: the base classes, and the list of names."""
