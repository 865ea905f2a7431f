"""The HTTP API of a node in the test's own process, on a loopback port."""

import contextlib

import aiohttp

from node.catalogue import Catalogue
from node.services.web import AddToken, MakeLink, Page
from node.web.callers import Door
from node.web.server import listening
from node.web.setup import Setup
from node.web.site import Site


class Api:
    def __init__(self, session, url, token, door=None):
        self.session, self.url, self.token, self.door = session, url, token, door

    def using(self, token):
        return Api(self.session, self.url, token, self.door)

    def request(self, method, path, headers=(), **options):
        given = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        path = path if path.startswith("/") else f"/api/v1/{path}"
        return self.session.request(method, self.url + path, headers=given | dict(headers), **options)

    async def json(self, method, path, status=200, **options):
        """The result; or for another status the error's code, once it has been seen to say what to do."""
        async with self.request(method, path, **options) as response:
            body = await response.json()
        assert response.status == status, body
        if status == 200:
            return body
        assert body["error"]["message"]
        assert body["error"]["hint"]
        return body["error"]["code"]

    async def call(self, action, status=200, /, **arguments):
        return await self.json("POST", f"actions/{action}", status, json=arguments)

    async def upload(self, data, status=200):
        return await self.json("POST", "uploads", status, data=data)

    async def download(self, **wanted):
        ticket = await self.json("POST", "downloads", json=wanted)
        async with self.using(None).request("GET", ticket["url"]) as response:
            assert response.status == 200
            return response.headers, await response.read()

    async def agent(self, name):
        return self.using((await self.call(AddToken.declared.name, agent=name))["token"])


@contextlib.asynccontextmanager
async def api_of(person, public=None):
    """With the owner's token."""
    node = person.node
    with contextlib.closing(Door(node.home)) as door:
        door.node, door.state = node, "ready"
        async with (
            listening(Site.parse("0", public), door, Setup(door), Catalogue.of(node.registry)) as site,
            aiohttp.ClientSession() as session,
        ):
            node.resource(Page).origin = site.origin
            token = (await person.call(MakeLink())).url.partition("#token=")[2]
            yield Api(session, f"http://127.0.0.1:{site.port}", token, door)
