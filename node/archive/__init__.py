"""The archive file: `writing.export` makes one, and `restoring.restore` imports it. See docs/archive.md.

All here runs beside a client, and reaches a home only through the actions of `node.services.archive`.
"""
