"""The shell functions of a testnet, for sh, bash and zsh. `node` is only ever a function: Node.js owns the name."""

import shlex
from pathlib import Path

from node.testnet.plan import Plan, names
from node.testnet.processes import PROGRAM

_TEMPLATE = """\
# Source this file. `testnet up` writes it anew each time.
#
#   node ARGUMENTS    passepartout, as alice at first (Node.js is still `command node`)
#   be NAME           from now on, `node` is that person
#   bob ARGUMENTS     one command as bob; likewise everyone but the echo bot

export PASSEPARTOUT_TESTNET={folder}
_testnet_person=alice

_testnet_as() (
    export PASSEPARTOUT_HOME="$PASSEPARTOUT_TESTNET/nodes/$1"
    shift
    exec {program} "$@"
)

be() {{
    case "${{1-}}" in
        {choices}) _testnet_person=$1 ;;
        *) echo "You are $_testnet_person. You can be: {everyone}" >&2; return 2 ;;
    esac
}}

node() {{ _testnet_as "$_testnet_person" "$@"; }}
"""


def text(folder: Path, plan: Plan) -> str:
    head = _TEMPLATE.format(
        folder=shlex.quote(str(folder)),
        program=shlex.join(PROGRAM),
        choices="|".join(plan.people()),
        everyone=" ".join(plan.people()),
    )
    return head + "".join(f'{name}() {{ _testnet_as {name} "$@"; }}\n' for name in names(plan.nodes))
