"""`SpamFilter` and `TextClassifier`, which compose a store, a feature set and a classifier."""
