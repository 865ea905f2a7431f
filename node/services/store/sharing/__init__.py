"""Sharing."""

from node.actions import Service

service = Service("sharing", __name__)
