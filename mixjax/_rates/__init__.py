"""``mixjax rates`` and ``measure_rates``: how fast do estimators learn?

Data flows one way, through ``measuring``, ``quantities``, ``curves`` and ``report``.
``rows`` has what is stored.
"""
