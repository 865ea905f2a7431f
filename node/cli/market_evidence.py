"""`verify`, for a job's receipt or a proof of fraud."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from dag import blob
from dag.blob import Blob
from dag.errors import Invalid
from node import units
from node.cli import gov_session, session, shell
from node.errors import file_trouble
from node.market import evidence
from node.market.evidence import Checked, Claim


def verify_evidence(data: bytes, paths: Sequence[Path], names: Mapping[str, str]) -> None:
    """`paths` are files that should each be the job's module, script, input or output."""
    try:
        checked = evidence.check(data)
        matched = [(str(path), _role(checked, path)) for path in paths]
        false = session.run_alone(_rerun(checked)) if checked.kind == "fraud" else []
        if checked.kind == "fraud" and not false:
            raise Invalid("the job was run again here, and gave what was signed")
    except Invalid as why:
        said = shell.one_line(f"The proof is NOT valid: {why}.")
        error = {"code": "invalid_proof", "message": shell.plain(said), "hint": "Rely on nothing in it."}
        shell.emit({"valid": False, "error": error}, lambda _: said)
        raise click.exceptions.Exit(1) from None
    verdict = {
        "valid": True,
        "kind": checked.kind,
        "job": str(checked.job.cid),
        "requester": checked.requester,
        "verified": checked.verified,
        **{role: content and str(content.cid) for role, content in _contents(checked).items()},
        "claims": [_as_json(claim, false=claim in false) for claim in checked.claims],
        "matched": {shell.plain(path): role for path, role in matched},
    }
    shell.emit(verdict, lambda _: _render(checked, false, matched, names))


async def _rerun(checked: Checked) -> list[Claim]:
    from node.compute import Engine

    shell.note(f"Running the job again in the sandbox, with up to {checked.job.fuel:,} fuel.")
    with tempfile.TemporaryDirectory(prefix="passepartout-") as cache:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback((engine := Engine(Path(cache))).close)
            return await evidence.rerun(checked, engine)


def _contents(checked: Checked) -> dict[str, Blob | None]:
    return {"module": checked.job.module, "script": checked.job.script, "input": checked.job.input}


def _role(checked: Checked, path: Path) -> str:
    try:
        with path.open("rb") as file:
            given = blob.identify(file)
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None
    outputs = [("output", claim.answer.output) for claim in checked.claims if checked.kind == "receipt"]
    if roles := dict.fromkeys(
        role for role, each in [*_contents(checked).items(), *outputs] if each == given
    ):
        return " and ".join(roles)
    raise Invalid(f"{path} is not the job's module, script, input or output")


def _as_json(claim: Claim, *, false: bool) -> dict[str, Any]:
    answer = claim.answer
    return {
        "provider": claim.provider,
        "status": answer.status,
        "exit_code": answer.exit_code,
        "fuel": answer.fuel,
        "output_cid": str(answer.output.cid),
        "revoked": claim.revoked,
        "false": false,
    }


def _render(
    checked: Checked, false: Sequence[Claim], matched: Sequence[tuple[str, str]], names: Mapping[str, str]
) -> Iterator[str]:
    def who(did: str) -> str:
        return f"{did} ({names[did]})" if did in names else did

    def sized(content: Blob) -> str:
        return f"{content.cid} ({units.show_size(content.size)})"

    rows = [(role.title(), sized(content)) for role, content in _contents(checked).items() if content]
    rows.append(("For", who(checked.requester)))
    for claim in checked.claims:
        answer = claim.answer
        rows.append(("FALSE, by" if claim in false else "Signed by", who(claim.provider)))
        rows.append(("", f"{answer.status}, {answer.fuel:,} fuel, output {sized(answer.output)}"))
        rows += [("Caution", "the device that signed this has been revoked")] * claim.revoked
    rows += [("Matches", f"{path} is the {role}") for path, role in matched]
    if false:
        yield "The proof of fraud is valid: the job was run again here, and did not give what was signed."
    else:
        agreed = (
            "Different providers signed the same result." if checked.verified else "Only one provider signed."
        )
        yield f"The receipt is valid. {agreed}"
    yield from gov_session.indented(shell.table(rows))
    if not false:
        yield "It shows who vouched for the result, and is as good as their word: the job was not run here."
