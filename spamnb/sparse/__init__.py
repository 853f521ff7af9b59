"""CSR arrays, and the primitives that map keys to indices."""
