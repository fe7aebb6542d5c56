"""Analysis of a clustering: markers, associations, survival, the 2-D embedding, output and the report."""
