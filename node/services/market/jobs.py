"""A requester's books: batches, the jobs that their inputs name, and each job's orders."""

from typing import Self

from msgspec import Struct

from dag.cid import CID
from node.context import Context
from node.errors import BadInput, NotFound
from node.market.choosing import Budget
from node.market.formats import Answer, Job
from node.market.orders import Purchase
from node.services.market import rows
from node.services.market.reports import JobState, Obstacle


class Staffing(Struct, frozen=True):
    """Who must run a job."""

    replicas: int  # providers
    needed: int  # runs that agree
    here: bool  # one must be this device's
    providers: list[str]  # the DIDs to choose from; none for anyone


class Terms(Struct):
    """A batch, as it was last submitted."""

    id: str
    label: str
    note: dict[str, str]
    time: float
    staffing: Staffing
    max_cost: int | None
    patience: float
    fuel: int
    flexible: bool  # a job may get less fuel, if no more can be paid for
    appetite: int = 0  # the most fuel that a job of it has needed

    @classmethod
    def get(cls, ctx: Context, batch: str) -> Self | None:
        return rows.first(ctx, cls, "market_batches WHERE id = ?", batch)

    def save(self, ctx: Context) -> None:
        query = "INSERT INTO market_batches VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET time = ?2, state = ?3"
        ctx.db.execute(query, (self.id, self.time, rows.seal(ctx, self)))

    def spending(self, ctx: Context) -> tuple[int, int]:
        """What it has paid, and what its open orders reserve."""
        query = "SELECT stage = 'settled', sum(amount) FROM market_purchases WHERE batch = ? GROUP BY 1"
        sums = dict(ctx.db.execute(query, (self.id,)).fetchall())
        return sums.get(1, 0), sums.get(0, 0)

    def budget(self, ctx: Context) -> Budget | None:
        if self.max_cost is None:
            return None
        paid, reserved = self.spending(ctx)
        return Budget(self.max_cost - paid - reserved, reserved)


class Run(Struct):
    answer: Answer
    stderr: bytes
    detail: str


class Errand(Struct):
    """One job that we want done, for however many inputs name it."""

    id: str
    work: bytes  # the same for jobs that differ only in their limits
    batch: str  # the one that pays
    job: Job
    staffing: Staffing
    time: float
    stage: JobState = "waiting"
    turn: int = 0
    earlier: int = 0  # orders from before it was last resumed
    rerunning: bool = False
    own: Run | None = None
    run: Run | None = None  # the one that stands
    verified: bool = False
    short_of: Obstacle | None = None  # why it has less fuel than was wanted
    obstacle: Obstacle | None = None
    reason: str = ""

    @classmethod
    def get(cls, ctx: Context, job: str) -> Self | None:
        return rows.first(ctx, cls, "market_jobs WHERE id = ?", job)

    @property
    def has_ended(self) -> bool:
        return self.stage in ("done", "stopped")

    def save(self, ctx: Context) -> None:
        failed = bool(self.run and self.run.answer.status != "ok")
        ctx.db.execute(
            """INSERT INTO market_jobs VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET batch = ?3, stage = ?4, failed = ?5, turn = ?6, state = ?7""",
            (self.id, self.work, self.batch, self.stage, failed, self.turn, rows.seal(ctx, self)),
        )

    def end(self, ctx: Context, stage: JobState) -> None:
        (self.turn,) = ctx.db.execute("SELECT coalesce(max(turn), 0) + 1 FROM market_jobs").fetchone()
        self.stage, self.rerunning = stage, False
        self.save(ctx)

    def terms(self, ctx: Context) -> Terms:
        terms = Terms.get(ctx, self.batch)
        assert terms
        return terms

    def orders(self, ctx: Context) -> list[Purchase]:
        return rows.select(ctx, Purchase, "market_purchases WHERE job = ? ORDER BY rowid", self.id)


def purchase_of_peer(ctx: Context, order: str) -> tuple[Purchase, Errand] | None:
    query = "SELECT state, job FROM market_purchases WHERE id = ? AND party = ?"
    row = ctx.db.execute(query, (CID.parse(order), ctx.peer.id)).fetchone()
    errand = Errand.get(ctx, row[1]) if row else None
    return (rows.unseal(ctx, Purchase, row[0]), errand) if errand else None


def find(ctx: Context, typed: str) -> Terms | Errand:
    """By an id, or the end of one."""
    ending, source = (
        typed.strip().lower(),
        "WHERE id = ?1 OR (length(?1) >= 4 AND substr(id, -length(?1)) = ?1)",
    )
    if exact := Errand.get(ctx, ending) or Terms.get(ctx, ending):
        return exact
    found: list[Terms | Errand] = [
        *rows.select(ctx, Terms, f"market_batches {source} LIMIT 2", ending),
        *rows.select(ctx, Errand, f"market_jobs {source} LIMIT 2", ending),
    ]
    if len(found) > 1:
        raise BadInput(f"More than one job's id ends in {ending!r}.", "Give more of it.")
    if not found:
        raise NotFound(f"There is no job {typed[:100]!r}.", "`passepartout market jobs` lists them.")
    return found[0]


def find_batch(ctx: Context, typed: str) -> Terms:
    found = find(ctx, typed)
    return found if isinstance(found, Terms) else found.terms(ctx)


def find_job(ctx: Context, typed: str) -> Errand:
    """A batch of one stands for its job."""
    if isinstance(found := find(ctx, typed), Errand):
        return found
    errands = of_batch(ctx, found.id, "LIMIT 2")
    if len(errands) != 1:
        hint = f"`passepartout market jobs {typed}` lists its jobs: name one of them."
        raise BadInput("That is a sweep, not one job.", hint)
    return errands[0]


def of_batch(ctx: Context, batch: str, rest: str = "") -> list[Errand]:
    return rows.select(
        ctx, Errand, f"market_jobs WHERE id IN (SELECT job FROM market_entries WHERE batch = ?) {rest}", batch
    )
