"""One figure per module. Each defines `draw_figure(run_groups, table_paths)`, and has its own fingerprint."""
