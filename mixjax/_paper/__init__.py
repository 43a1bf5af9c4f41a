"""``mixjax paper``: each statement of the paper as a numerical check.

``contents`` lists the statements. They use mixjax's public functions, as a reader of the paper would.
"""
