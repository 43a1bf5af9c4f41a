"""``mixjax analyze`` and ``analyze``: which predictor of a table is best, and how mixable is it?

``subject`` checks the table, ``grouping`` may refuse it, and ``analysis`` runs the steps.
"""
