"""Run every benchmark, or those named: `python -m bench [envelopes startup ...]`."""

import subprocess
import sys

ALL = (
    "envelopes",
    "startup",
    "relay",
    "sync",
    "catch_up",
    "store",
    "governance",
    "compute",
    "market",
    "proving",
    "gate",
    "hook",
    "recall",
    "org",
    "memex",
    "web",
)

statuses = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    statuses.append(subprocess.run([sys.executable, "-m", f"bench.{name}"], check=False).returncode)
sys.exit(max(statuses))
