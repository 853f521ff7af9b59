"""The experiments of scripts/accuracy.py. They use only the public API of release 0.2."""
