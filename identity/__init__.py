"""Who someone is, and how to say something that only they can read.

A person is a root key behind a recovery `phrase`. Their `keylog` says which devices speak for them, and
their `card` adds where each device takes mail. `did` resolves identifiers to keys, and `didcomm` packs
and opens envelopes. The package imports only `dag`, and opens no socket or file.

The formats are stable (docs/protocol.md). The Python names are internal: programs use `node.Client`.
"""
