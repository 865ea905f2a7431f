"""The least that a durable relay must do: serve HTTP, decrypt, and insert with group commit.

It checks nothing, and has no accounts, quotas or indexes. Run by `bench.relay`.
"""

import asyncio
import sys
from pathlib import Path

from aiohttp import web

from dag import database
from identity.didcomm import jwe
from identity.keys import SecretKey


async def serve(folder: Path, port: int, secret: SecretKey) -> None:
    connection = database.connect(folder / "floor.db")
    connection.execute("CREATE TABLE mail (plaintext BLOB)")
    store = database.Database(connection)

    async def keep(request: web.BaseRequest) -> web.Response:
        if request.method == "POST":
            encrypted = jwe.Encrypted(await request.read())
            plaintext = encrypted.decrypt(encrypted.kids[0], secret)
            await store.run(lambda db: db.execute("INSERT INTO mail VALUES (?)", (plaintext,)).rowcount)
        return web.Response(status=202)

    server = await asyncio.get_running_loop().create_server(
        web.Server(keep, access_log=None), "127.0.0.1", port
    )
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1]), int(sys.argv[2]), SecretKey("X25519", bytes.fromhex(sys.argv[3]))))
