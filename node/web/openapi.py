"""The API as OpenAPI 3.1, generated from the declarations of the installed actions and of the other routes."""

import inspect
from importlib.metadata import version
from typing import Any, get_type_hints

from node.catalogue import Catalogue, Entry, Schema, schema_of
from node.web import api, files, setup
from node.web.replies import Failure

_ABOUT = (
    "Every action of a Passepartout node. A token acts as the owner or as `agent:NAME`, and the gate judges each "
    "call: being listed here permits nothing. Bytes are a string where they are UTF-8 text, and otherwise "
    '`{"base64": ...}`.'
)
_FAILURES = {
    400: "The request cannot be right.",
    401: "There is no token, or it is not in force.",
    403: "The gate denied it, here or at the peer; or it came from another origin.",
    404: "There is no such thing.",
    408: "The body stopped coming.",
    409: "The node is not in the state that this needs.",
    413: "It is too large.",
    415: "The body has the wrong type.",
    421: "The node does not go by that host name.",
    424: "A relay, a peer or a model did not answer in time.",
    429: "Too much at once: see Retry-After.",
    503: "The home is busy or damaged.",
    507: "The disk is full.",
}
_FILE: Schema = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def describe(catalogue: Catalogue) -> dict[str, Any]:
    paths = {f"{api.ROOT}/actions/{name}": {"post": _action(entry)} for name, entry in catalogue.items()}
    failure = _json({"$ref": "#/components/schemas/Failure"})
    return {
        "openapi": "3.1.0",
        "info": {"title": "Passepartout", "version": version("passepartout"), "description": _ABOUT},
        "security": [{"token": []}],
        "paths": paths | _other_routes(),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Failure": schema_of(Failure)},
            "responses": {
                f"Failure{status}": {"description": meaning, "content": failure}
                for status, meaning in _FAILURES.items()
            },
        },
    }


def _action(entry: Entry) -> Schema:
    operation = _operation(entry.name, entry.help, _json(entry.result_schema), _json(entry.schema))
    operation["requestBody"]["required"] = any(entry.parameters.values())
    return operation | {"x-effect": entry.effect}


def _other_routes() -> dict[str, Schema]:
    def route(name: str, said: str, result: Any, given: Any = None) -> Schema:
        return _operation(f"http.{name}", said, _json(schema_of(result)), given and _json(schema_of(given)))

    events = {"text/event-stream": {"schema": {"type": "string"}}}
    ticket = {"name": "ticket", "in": "path", "required": True, "schema": {"type": "string"}}
    routes = {
        "session": {
            "get": route(
                "session", "Say whether the home is open, and as whom this token acts.", api.Session
            ),
            "delete": route("sign-out", "End this token, which must be the owner's.", None),
        },
        "changes": {
            "get": _operation("http.changes", "Get an event at once, and after each change.", events)
        },
        "uploads": {
            "post": _operation(
                "http.upload",
                "Hand over a file of any size, for one action.",
                _json(schema_of(files.Received)),
                _FILE,
            )
        },
        "downloads": {
            "post": route("ticket", "Get a URL for a file, good for a minute.", files.Ticket, files.Wanted)
        },
        "qr": {"post": route("qr", "Draw text as a QR code.", api.QrCode, api.QrText)},
        "openapi.json": {"get": route("openapi", "Get this description.", dict[str, Any])},
    }
    for name, step in setup.STEPS.items():
        result = get_type_hints(step.take)["return"]
        routes[f"setup/{name}"] = {"post": route(name, inspect.cleandoc(step.__doc__ or ""), result, step)}
    download = _operation("http.download", "Download a file. The ticket stands for the token.", _FILE)
    return {f"{api.ROOT}/{path}": methods for path, methods in routes.items()} | {
        "/downloads/{ticket}": {"get": download | {"security": [], "parameters": [ticket]}}
    }


def _operation(name: str, said: str, result: Schema, body: Schema | None = None) -> Schema:
    summary, _, more = said.partition("\n\n")
    failures = {str(status): {"$ref": f"#/components/responses/Failure{status}"} for status in _FAILURES}
    return {
        "operationId": name,
        "tags": [name.partition(".")[0]],
        "summary": " ".join(summary.split()),
        **({"description": more} if more else {}),
        **({"requestBody": {"required": True, "content": body}} if body else {}),
        "responses": {"200": {"description": "It is done.", "content": result}, **failures},
    }


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
