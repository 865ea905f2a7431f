"""W3C verifiable credentials of did:key issuers: what one says, and whether it still stands.

`token` writes and checks those that are JWTs. `linked` holds linked-data ones to the rules under which a
checked signature vouches for their JSON. Nothing here opens a socket or a file, or reads a clock.
"""

from identity.credential.model import MAX_SIZE, Credential, Standing, Unsupported

__all__ = ["MAX_SIZE", "Credential", "Standing", "Unsupported"]
