"""The encrypted mirror."""

from node.actions import Service

service = Service("mirror", __name__)
