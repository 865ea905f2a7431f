"""The few things that a relay settles once, and the URLs that it has had."""

from relay.storage import Transaction


async def get(tx: Transaction, name: str) -> str | None:
    rows = await tx.rows("SELECT value FROM facts WHERE name = $1", name)
    return str(rows[0][0]) if rows else None


async def settle(tx: Transaction, name: str, value: str) -> str:
    """Record a fact unless it is known already, and give what stands."""
    await tx.rows("INSERT INTO facts VALUES ($1, $2) ON CONFLICT DO NOTHING", name, value)
    return await get(tx, name) or value


async def remember_url(tx: Transaction, url: str) -> list[str]:
    """Gives every URL that the relay had had before: none, if it is new."""
    earlier = [each for (each,) in await tx.rows("SELECT url FROM urls")]
    await tx.rows("INSERT INTO urls VALUES ($1) ON CONFLICT DO NOTHING", url)
    return earlier
