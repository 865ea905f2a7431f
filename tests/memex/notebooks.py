"""A folder of Org files, its owner, and an agent that may use the memex."""

from node.client import Client
from node.services.gate.rules import AddRule
from node.services.memex import ReadOutline

READER = '(permit reader "It may read." :when (and (is agent) (matches action "memex.*")))'


class Notebook:
    def __init__(self, owner, folder):
        folder.mkdir()
        self.owner, self.folder, self.memex = owner, folder, owner.memex
        self.agents = Client._of(owner.node, "reader").memex

    async def agents_outline(self, note):
        return await Client._of(self.owner.node, "reader").call(ReadOutline(note))

    def write(self, files):
        for name, text in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    async def add(self, files, **exclusions):
        self.write(files)
        return await self.memex.add(self.folder, **exclusions)

    async def rule(self, *forms):
        await self.owner.call(AddRule("\n".join(forms)))

    async def titles(self, query):
        return sorted(hit.title for hit in await self.memex.search(query, limit=100))
