"""The second family of base clusterers: mixture models of continuous and categorical variables."""
