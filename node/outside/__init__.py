"""What programs do outside the node, as requests that the gate can judge. docs/agents.md is the manual.

A shell line (`shell`), a path or a URL (`acts`), or a coding agent's tool call (`tools`) becomes a list of `Act`s, and
`judging` turns those into requests under a policy. This package looks at folders and links, and runs shfmt. It runs
nothing that it is shown, and writes nothing.
"""

from typing import TYPE_CHECKING

from node.outside.acts import Act, Place, Unclear, of_file, of_url

if TYPE_CHECKING:
    from node.outside.shell import of_line, of_words

__all__ = ["Act", "Place", "Unclear", "of_file", "of_line", "of_url", "of_words"]


def __getattr__(name: str) -> object:
    if name not in ("of_line", "of_words"):
        raise AttributeError(name)
    from node.outside import shell  # not above, or every node would load it as it starts

    return getattr(shell, name)
