"""From a user's file or data frame to a named loss matrix.

1. Any source becomes a ``Frame`` of ``Column``s (``files``, ``several``, ``memory``, ``tools``).
2. Each column gets its role (``roles``, from the names in ``vocabulary``).
3. Roles that the keys do not describe are refused, with the keys that would (``hints``).
4. The predictors are scored into a ``ParsedTable`` with gaps (``wide``, ``long`` or ``classes``).
5. ``finish`` settles the gaps and which rows belong together, and gives a ``LossTable``.

``layout`` runs the first four steps, which are all that ``combine`` needs.
"""
