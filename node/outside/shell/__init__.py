"""What a shell line would do, worked out without running any of it.

`parsing` has shfmt read the line as bash. `flow` follows every branch of the tree, keeping track of the folder and
the variables; `words` expands each word as far as it can be known. A simple command is then one of the shell's
`builtins`, one of the `wrappers` round another command, or a program, whose files and hosts `programs` and `network`
may know. Whatever none of these understands raises `Unclear`.
"""

from node.outside.shell.flow import of_line, of_words

__all__ = ["of_line", "of_words"]
