"""Proofs of what was sent, to whom and when: the file's `format`, and `verify`, which needs nothing else.

Both are pure. They touch no home, no clock and no network, and so stand outside `dispatch`.
"""
