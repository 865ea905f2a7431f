"""The page, and the HTTP API under it: one more surface on `dispatch`, with no logic of a service.

A request passes `guards` (is it meant for us, and from our own page?), then `callers` (whose token is it?), and
becomes an action in `api`, `changes` or `files`. Until there is an open home, only `setup` answers. `page/` is
served as it is written. Only `serve --web` imports `server`, and aiohttp with it.
"""
