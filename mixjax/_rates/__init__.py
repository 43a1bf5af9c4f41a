"""``mixjax rates`` and ``measure_rates``: how fast do estimators learn?

``plan`` builds each family at each n, ``point`` simulates one of those (through ``member``, ``simulate``
and ``batch``), and ``experiment`` joins the points into curves, with ``slopes`` and ``verdicts``.
"""
