"""DIDComm v2.1: messages, the envelopes that sign and encrypt them, and the routes that carry them.

Bytes go in and bytes come out. Nothing here opens a socket or a file or reads a clock; only one-time keys,
nonces and message ids are drawn from the system. `protocols` names the standard message types.
"""

from identity.didcomm.keyring import Keyring
from identity.didcomm.message import Attachment, Message
from identity.didcomm.packer import Expired, NotOurs, Opened, Packer
from identity.didcomm.routing import Route, routes

__all__ = ["Attachment", "Expired", "Keyring", "Message", "NotOurs", "Opened", "Packer", "Route", "routes"]
