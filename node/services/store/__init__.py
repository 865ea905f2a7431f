"""The personal data store."""

from node.actions import Service

service = Service("store", __name__)
