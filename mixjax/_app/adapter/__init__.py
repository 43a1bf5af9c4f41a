"""The only code that knows Hydra, with all that works around it.

``tests/app/test_hydra.py`` pins each behaviour of Hydra's that is relied on here.
"""
