"""Signed, content-addressed history, and the ground that every other package stands on.

Here are the strict DAG-CBOR codec, CIDs, the signed wrapper, events with their store and sync, and the
RFC 6962 log. The package checks signatures but knows nothing of people: a callback tells it who may write.
It imports no other part of Passepartout and opens no socket; only `database` and `files` touch the disk.

The formats are stable (docs/protocol.md). The Python names are internal: programs use `node.Client`.
"""
