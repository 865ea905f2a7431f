"""Structs in sealed columns."""

import functools
from typing import Any, TypeVar

import msgspec

from dag.cid import CID
from node.context import Context

T = TypeVar("T")

_encoder = msgspec.msgpack.Encoder(enc_hook=lambda cid: cid.raw)


@functools.cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=lambda _, raw: CID(raw))


def seal(ctx: Context, value: object) -> bytes:
    return ctx.sealer.seal(_encoder.encode(value), _label(type(value)))


def unseal(ctx: Context, kind: type[T], sealed: bytes) -> T:
    value: T = _decoder(kind).decode(ctx.sealer.open(sealed, _label(kind)))  # type: ignore[arg-type]
    return value


def select(ctx: Context, kind: type[T], source: str, *values: object) -> list[T]:
    """`source` is what follows FROM."""
    rows = ctx.db.execute(f"SELECT state FROM {source}", values).fetchall()
    return [unseal(ctx, kind, state) for (state,) in rows]


def first(ctx: Context, kind: type[T], source: str, *values: object) -> T | None:
    return next(iter(select(ctx, kind, f"{source} LIMIT 1", *values)), None)


def _label(kind: type) -> bytes:
    return b"market/1/" + kind.__name__.encode()
