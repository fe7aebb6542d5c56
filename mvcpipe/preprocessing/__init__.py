"""Converts views to principal components: encoders, PCA, imputation, weights and batch correction."""
