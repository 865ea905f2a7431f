"""Liquid democracy with final results and no chain. docs/governance.md gives the rules.

Counting: `delegation` finds whose weight reaches whom, and `tally` who won.
Finality: members sign `events` in a community whose genesis is its `charter`. Its witnesses (`witness`) agree
(`rounds`) on one sequence of checkpoints (`checkpoint`), of which each `result` is a pure function. Whoever has
the blocks (`library`, `holdings`) can follow that sequence.

Nothing here opens a socket or a file, or reads a clock.
"""
