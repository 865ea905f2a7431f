"""What a relay tells its operator: metrics, and a log of one JSON object a line.

Neither ever holds content, a client's IP address or a user's DID.
"""

import json
import logging
import re
import time
import traceback
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from relay.storage import Unavailable
from relay.wire import STATUS, Refused

MAX_LINES = 20  # a second about refusals and faults; the metrics count them all

logger = logging.getLogger("passepartout.relay")


def log(level: int, event: str, **fields: object) -> None:
    logger.log(level, event, extra={"fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "level": record.levelname.lower(), "event": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))


class Report:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"relay_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"relay_{name}", meaning, registry=registry)

        self.accepted = counter("mail_accepted", "Messages stored.")
        self.delivered = counter("mail_delivered", "Messages handed over, repeats included.")
        self.acknowledged = counter("mail_acknowledged", "Messages deleted on receipt.")
        self.expired = counter("mail_expired", "Messages deleted uncollected.")
        self.stamped = counter("stamps", "Leaves stamped.")
        self.cosigned = counter("cosigned", "Checkpoints of other logs cosigned.")
        self.cosignatures = counter("cosignatures", "Requests to cosigners.", "cosigner", "outcome")
        self.faults = counter("faults", "Requests that met a bug.")
        self._refusals = counter("refusals", "Requests refused.", "code")
        self.accounts = gauge("accounts", "Accounts, at the last sweep.")
        self.waiting = gauge("mail_waiting", "Messages waiting, at the last sweep.")
        self.waiting_bytes = gauge("mail_waiting_bytes", "Bytes waiting, at the last sweep.")
        self.mirrors = gauge("mirrors", "Mirrors, at the last sweep.")
        self.mirror_bytes = gauge("mirror_bytes", "Bytes in mirrors, at the last sweep.")
        self.mirrors_expired = counter("mirrors_expired", "Mirrors deleted unused.")
        self.sockets = gauge("sockets", "Open WebSockets.")
        self.commits = Histogram("relay_commit_seconds", "Time to store a batch of mail.", registry=registry)
        for code in STATUS:
            self._refusals.labels(code)
        self._second = self._lines = 0

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def refused(self, refusal: Refused) -> None:
        _release(refusal)
        self._refusals.labels(refusal.code).inc()
        if isinstance(refusal, Unavailable):
            self._sparingly(logging.ERROR, "database", reason=refusal.cause)
        else:
            reason = re.sub(r"did:\S+", "a DID", refusal.message)
            self._sparingly(logging.INFO, "refused", code=refusal.code, reason=reason)

    def fault(self, error: Exception) -> None:
        """Log where a bug struck, but not its text, which may quote a request."""
        self.faults.inc()
        frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
        self._sparingly(logging.ERROR, "fault", kind=type(error).__name__, frames=frames)
        _release(error)

    def _sparingly(self, level: int, event: str, **fields: object) -> None:
        second = int(time.monotonic())
        self._lines = self._lines + 1 if second == self._second else 1
        self._second = second
        if self._lines <= MAX_LINES:
            log(level, event, **fields)


def _release(error: BaseException | None) -> None:
    """Drop an error's tracebacks. Their frames hold the request, in cycles that are freed late."""
    while error:
        error.__traceback__, error = None, error.__context__
