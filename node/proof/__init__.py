"""Proofs of what was sent, to whom and when: the file's `format`, and `verify`, which needs nothing else.

A `certificate` puts one in plain words. All are pure. They touch no home, no clock and no network, and so stand
outside `dispatch`.
"""
