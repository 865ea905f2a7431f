"""Transfers."""

from node.actions import Service

service = Service("transfer", __name__)
