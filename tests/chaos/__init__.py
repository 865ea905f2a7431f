"""Many nodes talk while they, their relays and PostgreSQL are killed: `python -m tests.chaos`.

The `network` is real processes. The `campaign` sends and kills, and afterwards asks each node what it holds.
The `audit` is a pure function from that evidence to a list of faults.
"""
