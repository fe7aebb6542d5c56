"""The suite's results: `scores`, with one row per run, and the derived statistics, ranks and pages."""
