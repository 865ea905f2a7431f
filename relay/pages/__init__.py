"""Pages for people who have only a browser: the `verifier` of proofs, and what an `invitation` link shows.

Each is one HTML file that can load and send nothing, by a policy that it carries itself, so it is as safe saved
as served. A relay serves both, and a node the verifier; a node's certificates are laid out by `page` too.
"""

from relay.pages.layout import Page, page, part, theirs
from relay.pages.verifying import verifier

__all__ = ["Page", "page", "part", "theirs", "verifier"]
