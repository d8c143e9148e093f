"""What `cafno analyze`, `fit` and `predict` do. Each returns its facts and a few lines of text."""
