"""The unsupervised baselines that the default method is benchmarked against."""
