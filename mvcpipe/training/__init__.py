"""Devices, optimisers, checkpoints and the training loop that all deep methods share."""
