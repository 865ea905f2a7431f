"""Archives."""

from node.actions import Service

service = Service("archive", __name__)
