"""``mixjax temper`` and ``temper``: the power that a likelihood should have.

``read`` gets the draws, ``posterior`` lines them up, and ``tempering`` runs the steps.
"""
