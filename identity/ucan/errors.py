"""Why a token is refused. The names are those of the specification's test vectors, where it has one."""

from dag.errors import Invalid


class Refusal(Invalid):
    @property
    def name(self) -> str:
        return type(self).__name__


class Malformed(Refusal):
    """It is not a UCAN, or it passes a limit."""


class InvalidSignature(Refusal):
    """Its issuer did not sign it."""


class InvalidClaim(Refusal):
    """The chain does not start at the subject, or does not give the command."""


class InvalidAudience(Refusal):
    """A token is not issued by the audience of the one before it."""


class InvalidSubject(Refusal):
    """The tokens are not all about one subject."""


class UnavailableProof(Refusal):
    """A proof is named but not given."""


class Expired(Refusal):
    """Its time has passed."""


class TooEarly(Refusal):
    """Its time has not come."""


class MatchError(Refusal):
    """The arguments fail a delegation's policy."""


class Revoked(Refusal):
    """A delegation in the chain has been revoked."""
