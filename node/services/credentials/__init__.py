"""Verifiable credentials."""

from node.actions import Service

service = Service("credentials", __name__)
