"""The classifiers, which are fitted to a matrix or to counts."""
