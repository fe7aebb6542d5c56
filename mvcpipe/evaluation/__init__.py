"""Metrics, result tables and figures."""
