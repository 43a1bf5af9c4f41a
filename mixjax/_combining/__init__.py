"""``mixjax combine`` and ``combine``: the forecast that could have been made at each date.

``stream`` lays the table out in time, ``forecast`` issues the forecasts, and ``combination`` judges them.
"""
