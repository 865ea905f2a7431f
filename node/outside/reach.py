"""What a confined program may reach, worked out from the policy.

The kernel can only grant a whole folder. So where a permitted folder holds something that is not, its other entries are
granted one by one. Nothing new can then be made directly in it.
"""

import contextlib
import os
from collections.abc import Iterator

import msgspec

from node.outside.acts import FETCH, READ, WRITE, Act, inside, printable
from node.outside.judging import Judge

# What any program needs in order to start. A rule can still forbid it.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/proc", "/sys")
_SETTINGS = ("/etc/resolv.conf", "~/.gitconfig", "~/.config/git")
_BESIDE_PROGRAMS = (".", "../lib", "../lib64", "../libexec", "../pyvenv.cfg", "../versions")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")


class Reach(msgspec.Struct):
    reads: list[str]
    writes: list[str]
    lists: list[str]  # folders that were split, whose names alone can be read
    network: bool

    def covers(self, action: str, path: str) -> bool:
        return any(inside(path, granted) for granted in (self.reads if action == READ else self.writes))


def reach(judge: Judge, acts: list[Act], programs: list[str]) -> Reach:
    """`acts` have been permitted already. `programs` are the folders in which commands are found."""
    settings = [path.replace("~", judge.user) for path in _SETTINGS]
    installed = [os.path.join(folder, beside) for folder in programs for beside in _BESIDE_PROGRAMS]
    devices = [f"/dev/{name}" for name in _DEVICES]
    named = {
        action: [act.subject for act in acts if act.action == action and not act.incidental]
        for action in (READ, WRITE)
    }
    reads = _Grants(judge, READ, [*_SYSTEM, *settings, *installed, *devices, *named[READ]])
    writes = _Grants(judge, WRITE, [*devices, *named[WRITE]])
    fetches = (
        Act(FETCH, (("host", host), ("port", port), ("scheme", scheme)))
        for host in ("any.example", *judge.hosts)
        for port, scheme in ((443, "https"), (80, "http"), (22, "ssh"))
    )
    network = any(act.action == FETCH and not act.incidental for act in acts) or any(
        judge.decide(act).permit for act in fetches
    )
    return Reach(reads.granted, writes.granted, reads.split, network)


class _Grants:
    """`needed` are granted unless a rule is against them; anything else takes a permit."""

    def __init__(self, judge: Judge, action: str, needed: list[str]) -> None:
        self._judge, self._action = judge, action
        self.split: list[str] = []
        wanted = [path for path in ("/", *judge.landmarks) if self._is_permitted(path)]
        self._closed = {  # a permit, too, can leave out part of a folder
            os.path.realpath(path)
            for path in judge.landmarks
            if self._is_denied(path) or (path not in wanted and self._is_permitted(os.path.dirname(path)))
        }
        roots = dict.fromkeys(os.path.realpath(path) for path in needed)
        roots |= dict.fromkeys(real for path in wanted if self._is_permitted(real := os.path.realpath(path)))
        self.granted = list(
            dict.fromkeys(path for root in roots if os.path.exists(root) for path in self._within(root))
        )

    def _act(self, path: str) -> Act:
        return Act(self._action, (("file", printable(path)),))

    def _is_permitted(self, path: str) -> bool:
        return self._judge.decide(self._act(path)).permit

    def _is_denied(self, path: str) -> bool:
        """By a rule; or it is the node's own, which no policy can open to a confined program."""
        decision = self._judge.decide(self._act(path))
        private = any(inside(path, each) for each in self._judge.private)
        return private or (not decision.permit and decision.layer != "default")

    def _within(self, path: str) -> Iterator[str]:
        if path in self._closed or self._is_denied(path) or printable(path) != path:
            return
        if not any(inside(closed, path) for closed in self._closed):
            yield path
            return
        self.split.append(path)
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if not entry.is_symlink():
                    yield from self._within(entry.path)
