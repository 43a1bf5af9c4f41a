"""Each statement of the paper as a numerical check."""
