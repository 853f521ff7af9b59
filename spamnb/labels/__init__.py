"""Class labels: their spellings, their encoding as indices, and duplicate or conflicting ones."""
