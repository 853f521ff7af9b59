"""Parse a raw message into header fields, visible text, links and an identity."""
