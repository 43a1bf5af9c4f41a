"""From families and estimators to the stored rows of each point.

``plan`` builds each family at each n, ``point`` simulates one of those, and ``experiment`` collects them.
"""
