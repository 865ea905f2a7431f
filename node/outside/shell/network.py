"""The programs that reach hosts. Options can send them elsewhere, so one that we do not know is unclear."""

import os
import re
from collections.abc import Callable

from node.outside.acts import READ, WRITE, Unclear
from node.outside.shell import options
from node.outside.shell.options import Arguments
from node.outside.shell.state import Findings, shown

_CURL_SENDS = "-d --data --data-binary --data-urlencode --json -F --form -H --header -w --write-out"
_CURL_WRITES = "-o --output -D --dump-header -c --cookie-jar"
_CURL_READS = "-T --upload-file --cacert"
_CURL_TEXT = (
    "-X --request -A --user-agent -u --user -m --max-time --connect-timeout --retry --data-raw -e --url"
)
_CURL_FLAGS = (
    "-s -S -f -L -I -i -v -k -G -O -N -4 -6 -# -V --silent --show-error --fail --fail-with-body --location --head "
    "--include --verbose --insecure --compressed --get --remote-name --no-progress-meter --version"
)


def _read(words: list[str], valued: str, flags: str) -> Arguments:
    given = options.read(words[1:], valued)
    for option, _ in given.options:
        if option not in f"{valued} {flags}".split():
            raise Unclear(f"where `{words[0]}` would connect, or what it would touch, with `{shown(option)}`")
    return given


def remote(word: str, cwd: str, found: Findings) -> None:
    """A URL, or ssh's `user@host:path`."""
    if re.match(r"[\w+.-]+::", word):
        raise Unclear(f"which helper `{shown(word)[:80]}` would run")
    found.url(word if "://" in word else f"ssh://{word.partition(':')[0]}", cwd)


def _curl(words: list[str], cwd: str, found: Findings) -> None:
    given = _read(words, f"{_CURL_SENDS} {_CURL_WRITES} {_CURL_READS} {_CURL_TEXT}", _CURL_FLAGS)
    for option, value in given.options:
        if option in _CURL_SENDS.split():
            if "%output{" in value:
                raise Unclear("where `curl` would write its report")
            named = re.match(r"[^=]*=[@<]([^;]*)" if option in ("-F", "--form") else r"[\w-]*@(.*)", value)
            option, value = ("-T", named[1].strip('"')) if named else ("", "")
        if option in f"{_CURL_READS} {_CURL_WRITES}".split() and value != "-":
            if re.search(r"[{\[#,]", value):
                raise Unclear(f"which files `curl` would take `{shown(value)}` for")
            found.file(READ if option in _CURL_READS.split() else WRITE, value, cwd)
    for url in given.operands + [value for option, value in given.options if option == "--url"]:
        if url.lower().startswith("file:") and (re.search(r"[{\[]", url) or given.has("-T --upload-file")):
            raise Unclear("which files `curl` would touch")
        found.url(url, cwd)
        if given.has("-O --remote-name"):
            found.file(WRITE, _last_name(url), cwd)


def _wget(words: list[str], cwd: str, found: Findings) -> None:
    valued = (
        "-O --output-document -P --directory-prefix -T --timeout -t --tries --header --post-data --post-file"
    )
    given = _read(words, valued, "-q -c -S -n -v --quiet --continue --spider --no-verbose --version")
    for path in given.values("--post-file"):
        found.file(READ, path, cwd)
    folder = (given.values("-P --directory-prefix") or ["."])[-1]
    for url in given.operands:
        found.url(url, cwd)
        for path in given.values("-O --output-document") or [os.path.join(folder, _last_name(url))]:
            if path != "-":
                found.file(WRITE, path, cwd)


def _last_name(url: str) -> str:
    return re.split("[?#]", url)[0].rpartition("/")[2] or "index.html"


def _ssh(words: list[str], cwd: str, found: Findings) -> None:
    """What runs on the other machine is for that machine to judge."""
    given = options.read(words[1:], "-p -l -i", flags="-t -T -q -v -n -4 -6 -V")
    if any(word.startswith("-") for word in given.operands[1:2]):
        raise Unclear("what `ssh` would do with options after the host")
    for host in given.operands[:1]:
        found.url(host if "://" in host else f"ssh://{host}:{(given.values('-p') or ['22'])[0]}", cwd)
    for key in given.values("-i"):
        found.file(READ, key, cwd)


def _transfer(words: list[str], cwd: str, found: Findings) -> None:
    """`scp` and `rsync`."""
    flags = "-a -r -v -z -q -p -n -h -u -c -t --archive --recursive --verbose --delete --dry-run --progress"
    given = _read(words, "--exclude --include", flags if words[0] == "rsync" else "-r -v -q -p -C")
    for position, word in enumerate(given.operands, 1):
        if re.match(r"[^/]+:", word):
            remote(word, cwd, found)
        else:
            found.file(WRITE if position == len(given.operands) > 1 else READ, word, cwd, deep=True)


def _netcat(words: list[str], cwd: str, found: Findings) -> None:
    given = _read(words, "-w", "-z -v -n -N -4 -6")
    if len(given.operands) != 2:
        raise Unclear(f"where `{words[0]}` would connect")
    found.url("tcp://{}:{}".format(*given.operands), cwd)


PROGRAMS: dict[str, Callable[[list[str], str, Findings], None]] = {
    "curl": _curl,
    "wget": _wget,
    "ssh": _ssh,
    **dict.fromkeys(("scp", "rsync"), _transfer),
    **dict.fromkeys(("nc", "ncat", "netcat", "telnet"), _netcat),
}
