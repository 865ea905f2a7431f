"""The store as its callers see it: `paths` and `records`, the `client` for our own store and `peer` for someone
else's, and moving `files` and `folders` in and out. Nothing here opens the home; `node.services.store` does.
"""
