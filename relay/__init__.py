"""Relays: DIDComm mediators that hold ciphertext for people who are away, and notaries that time hashes.

They also keep each person's encrypted mirror. A node needs only `transport`, `client`, `wire`, `pages`,
`mirror_client` and `mirror_wire`, which are light to import. The server is `server` and the modules behind
it; it keeps its state behind `storage`, on SQLite or PostgreSQL. The package imports `identity` and `dag`,
and knows nothing of what the envelopes and objects that it carries hold.

The HTTP interface is stable (docs/notary.md, docs/mirror.md). The Python names are internal.
"""
