"""Devices."""

from node.actions import Service

service = Service("devices", __name__)
