"""A client for any OpenAI-compatible server, local or hosted.

Servers differ, so nothing is taken on trust: a schema is asked for but checked here, thinking is set aside, and an
answer that was cut off is no answer. Each connection passes the gate. The key goes only to the server for which it
was given, and into no error.
"""

import asyncio
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from node.errors import Denied, Unreachable
from node.state.settings import base_url
from relay import transport
from relay.transport import Response, Transport

if TYPE_CHECKING:
    from node.context import Context, Task

T = TypeVar("T")

ATTEMPTS = 3
FIRST_PAUSE = 0.5  # seconds, doubled each time, unless the server names one
MAX_TOKENS = 2_048  # in an answer, thinking included
MAX_ANSWER = 1 << 20  # bytes
MAX_VECTORS = 32 << 20  # bytes
BATCH = 64  # texts embedded in one request

_SHORTEST_SECRET = 8  # characters; a local server's key is often a word that answers also hold
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504, 529)
_OPTIONAL = ("response_format", "temperature", "max_tokens")  # each is refused by some server
_FENCED = re.compile(r"```[a-z]*\n(.*)```", re.DOTALL | re.IGNORECASE)
_HINT = "`passepartout doctor` tests the model; `passepartout config` shows its settings."


class NoAnswer(Unreachable):
    """The model was absent, late or malformed."""

    code = "no_answer"

    def __init__(self, cause: str, hint: str = _HINT) -> None:
        super().__init__(f"The model gave no answer: {cause.rstrip('.')}.", hint)


class _Part(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(Struct):
    choices: list[_Choice]


class _Vector(Struct):
    index: int
    embedding: list[float]


class _Vectors(Struct):
    data: list[_Vector]


class _Served(Struct):
    id: str


class _Catalogue(Struct):
    data: list[_Served]


async def configured(task: "Task", network: Transport | None = None) -> "Model | None":
    """The model that the settings name, if any. Its connections are the task's own, unless `network` is given."""

    def read(ctx: "Context") -> Model | None:
        if not (url := ctx.settings.get("llm.url")):
            return None
        key = os.environ.get("PASSEPARTOUT_LLM_KEY", "").strip() or ctx.settings.llm_key(ctx.sealer)
        return Model(way, url, ctx.settings.get("llm.model"), key, ctx.settings.seconds("llm.timeout"))

    way = network or task.network
    return await task.transact(read)


class Model:
    """Each method raises `NoAnswer`. `timeout` covers a request with all its retries."""

    def __init__(self, network: Transport, url: str, name: str, key: str = "", timeout: float = 30) -> None:
        self.url = base_url(url)
        self.name = name
        self._network = network
        self._key = key
        self._timeout = timeout

    async def say(self, instructions: str, question: str) -> str:
        return await self._complete(instructions, question, {})

    async def answer(self, instructions: str, question: str, shape: type[T]) -> T:
        """The whole answer must be JSON of that shape: JSON amid prose might only be quoted from the question."""
        schema = msgspec.json.schema(shape)
        if "$ref" in schema:  # hosted servers want the root spelled out
            schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
        wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        text = await self._complete(instructions, question, {"response_format": wanted})
        return self._decode(text, shape, "it did not answer in the form asked for")

    async def embed(self, texts: Sequence[str], model: str | None = None) -> list[list[float]]:
        """One vector for each text, in order."""
        vectors: list[list[float]] = []
        for start in range(0, len(texts), BATCH):
            batch = list(texts[start : start + BATCH])
            body = await self._request(
                "/embeddings", {"model": model or self.name, "input": batch}, MAX_VECTORS
            )
            found = sorted(self._decode(body, _Vectors).data, key=lambda vector: vector.index)
            if [vector.index for vector in found] != list(range(len(batch))):
                raise NoAnswer("it did not give one vector for each text")
            vectors += (vector.embedding for vector in found)
        if len(set(map(len, vectors))) > 1 or not all(vectors):
            raise NoAnswer("its vectors are empty, or differ in length")
        return vectors

    async def served(self) -> list[str]:
        """The names of the server's models."""
        return [each.id for each in self._decode(await self._request("/models", None), _Catalogue).data]

    async def _complete(self, instructions: str, question: str, more: dict[str, Any]) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        asked = {"model": self.name, "messages": messages, "temperature": 0, "max_tokens": MAX_TOKENS, **more}
        choices = self._decode(await self._request("/chat/completions", asked), _Completion).choices
        if not choices:
            raise NoAnswer("it said nothing")
        if choices[0].finish_reason in ("length", "content_filter"):
            raise NoAnswer("its answer was cut off")
        content = choices[0].message.content or ""
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        if not (text := _spoken(content)):
            raise NoAnswer("it said nothing")
        return self._without_key(text)

    async def _request(self, path: str, asked: dict[str, Any] | None, limit: int = MAX_ANSWER) -> bytes:
        if not (self._key.isascii() and self._key.isprintable()):
            raise NoAnswer("the key has characters that no key has", "Copy it again.")
        cause = f"it took more than {self._timeout:g} s"
        try:
            async with asyncio.timeout(self._timeout):
                for attempt in range(1, ATTEMPTS + 1):
                    pause = FIRST_PAUSE * 2 ** (attempt - 1)
                    try:
                        response = await self._negotiate(path, asked, limit)
                    except transport.Unreachable as error:
                        cause = str(error)
                    else:
                        if response.status == 200:
                            return response.body
                        cause = f"the server said {response.status}: {self._complaint(response)}"
                        if response.status not in _PASSING:
                            break
                        if re.fullmatch(r"[0-9]{1,6}", after := response.headers.get("retry-after", "")):
                            pause = int(after)
                    if attempt == ATTEMPTS or pause >= self._timeout:
                        break
                    await asyncio.sleep(pause)
        except TimeoutError:
            pass
        except Denied as denial:
            raise NoAnswer(denial.message, denial.hint) from denial
        raise NoAnswer(self._without_key(cause))

    async def _negotiate(self, path: str, asked: dict[str, Any] | None, limit: int) -> Response:
        """Ask, and ask again without each optional parameter that the server objects to by name."""
        while True:
            response = await self._network.request(
                "POST" if asked else "GET",
                self.url + path,
                msgspec.json.encode(asked) if asked else b"",
                "application/json" if asked else None,
                limit=limit,
                bearer=self._key or None,
                patience=2 * self._timeout,  # so that our own deadline comes first
            )
            if not asked or response.status not in (400, 422):
                return response
            said = response.body.replace(b"json_schema", b"response_format")
            if not (refused := [name for name in _OPTIONAL if name in asked and name.encode() in said]):
                return response
            asked = {name: value for name, value in asked.items() if name not in refused}
            if "max_tokens" in refused and b"max_completion_tokens" in said:
                asked["max_completion_tokens"] = MAX_TOKENS

    def _complaint(self, response: Response) -> str:
        """What an error's body says. Servers nest it in objects and lists, or send a page."""
        said: Any = response.body.decode(errors="replace")
        try:
            said = msgspec.json.decode(said)
        except (msgspec.DecodeError, RecursionError):
            return self._brief(said)
        while said and isinstance(said, list | dict):
            inner = said if isinstance(said, list) else map(said.get, ("error", "message", "detail", "msg"))
            said = next(filter(None, inner), "")
        return self._brief(str(said))

    def _brief(self, text: str) -> str:
        return " ".join(self._without_key(text).split())[:200] or "nothing more"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    @staticmethod
    def _decode(data: bytes | str, shape: type[T], fault: str = "the server is not OpenAI-compatible") -> T:
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise NoAnswer(fault) from None


def _spoken(content: str) -> str:
    """The answer without the thinking before it, whose opening tag may be in the template, or a fence around it."""
    text = content.strip()
    if not text.startswith(("{", "(", "```")):  # or the tag is only quoted
        text = text.rpartition("</think>")[2].strip()
    if text.startswith("<think>"):
        return ""
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
