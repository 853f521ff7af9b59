"""The five textbook naive Bayes models."""
