"""Documents to tokens, and tokens to the rows of a sparse matrix."""
