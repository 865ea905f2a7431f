"""Voting."""

from node.actions import Service

service = Service("voting", __name__)
