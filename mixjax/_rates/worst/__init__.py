"""Rate experiments on a ``WorstCase``: the search, the floor, and what may be said of them."""
