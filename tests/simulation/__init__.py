"""Real nodes on a network that drops, repeats, reorders and partitions, all decided by one seed.

`schedule` draws the steps, `run` plays them and lets the network heal, and `checks` says what must then hold.
Envelopes, the gate, the outbox, timers, sync and groups are the node's own. Two parts are replaced: the pickup
protocol, for speed, and the database's thread, whose timing no seed could fix.

    python -m tests.simulation [--schedules 1000] [--seed N] [--jobs 2]
"""
