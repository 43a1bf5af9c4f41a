"""From a user's file or data frame to a named loss matrix.

1. The form is read. Any source becomes a ``Frame`` of named columns (``files``, ``memory``).
2. The ``keys`` declare what each column means (``meaning``). If they say too little, ``refusal`` asks.
3. The predictors' cells become losses (``scores``), and the rows get their times (``times``).
4. The rows of one example are joined (``examples``), which gives a ``ParsedTable`` with its gaps.
5. ``finish`` settles the gaps, and gives a ``LossTable``.

``layout`` runs the first four steps, which are all that ``combine`` needs. Along the way, ``doubts``
checks the values. A check may refuse a table, but it never decides what a column means.
"""
