"""Checks a transcript of the GitHub mock against GitHub's OpenAPI description and GraphQL schema.

The GitLab mock's exchanges are checked too if GitLab's OpenAPI description is given.

A request must be one that the description allows. A reply may leave members out, but each
member that it has must be described, with its type.
"""

import importlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# They are installed only for this check, so their types are not known here.
graphql = importlib.import_module("graphql")
yaml = importlib.import_module("yaml")

GITLAB_ROOT = "/api/v4/"
# Where GitLab's description departs from its source, by the route below a project.
GITLAB_ERRATA = {
    # The user's members are merged into the membership, and not nested in it.
    ("members/all/{user_id}", "reply.id is not described"),
    # It is documented as names with commas between them, which GitLab splits.
    ("merge_requests/{merge_request_iid}", "request.add_labels is no array"),
    # GitLab's own tests expect 201.
    ("statuses/{sha}", "the status 201 is not described"),
}

TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class Rest:
    def __init__(self, description: Any) -> None:
        self.description = description

    def resolved(self, node: Any) -> Any:
        while "$ref" in node:
            parts, node = node["$ref"].split("/")[1:], self.description
            for part in parts:
                node = node[part]
        return node

    def faults(self, value: Any, schema: Any, place: str, is_whole: bool) -> list[str]:
        """How `value` departs from `schema`. It needs every required member only if `is_whole`."""
        schema = self.resolved(schema)
        if value is None:
            return [] if schema.get("nullable") else [f"{place} may not be null"]
        choices = schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf")
        if choices and "properties" not in schema:
            return min((self.faults(value, one, place, is_whole) for one in choices), key=len)
        if not isinstance(value, TYPES.get(schema.get("type"), object)):
            return [f"{place} is no {schema['type']}"]
        if "enum" in schema and value not in schema["enum"]:
            return [f"{place} may not be {value!r}"]
        found = []
        if isinstance(value, list):
            for item in value:
                found += self.faults(item, schema.get("items", {}), f"{place}[]", is_whole)
        elif isinstance(value, dict):
            required = schema.get("required", []) if is_whole else []
            found += [f"{place} lacks {name}" for name in required if name not in value]
            for name, member in value.items():
                if name in schema.get("properties", {}):
                    inner = schema["properties"][name]
                    found += self.faults(member, inner, f"{place}.{name}", is_whole)
                else:
                    found.append(f"{place}.{name} is not described")
        return found

    def route(self, method: str, path: str) -> str | None:
        """The described path that fits, with the fewest parameters."""
        fitting = [
            template
            for template, operations in self.description["paths"].items()
            if method in operations and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path)
        ]
        return min(fitting, key=lambda template: template.count("{"), default=None)

    def check(self, exchange: Any, template: str) -> Iterator[str]:
        operation = self.description["paths"][template][exchange["method"].lower()]
        parameters = [self.resolved(one) for one in operation.get("parameters", [])]
        known = {one["name"]: self.resolved(one["schema"]) for one in parameters}
        for name, value in parse_qsl(urlsplit(exchange["path"]).query):
            if name not in known or value not in known[name].get("enum", [value]):
                yield f"the parameter {name}={value} is not described"
        if exchange["body"] is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            yield from self.faults(exchange["body"], schema, "request", is_whole=True)
        # Any route may refuse a token, or be limited.
        if exchange["status"] not in operation["responses"] and exchange["status"] < "400":
            yield f"the status {exchange['status']} is not described"
        elif exchange["status"] < "300":
            content = self.resolved(operation["responses"][exchange["status"]])["content"]
            schema = content["application/json"]["schema"]
            yield from self.faults(exchange["reply"], schema, "reply", is_whole=False)


class GitlabRest(Rest):
    """Allows for the known faults of GitLab's description, which is generated."""

    def faults(self, value: Any, schema: Any, place: str, is_whole: bool) -> list[str]:
        schema = self.resolved(schema)
        if place.startswith("reply"):
            # Nothing is marked as nullable, and a member of no declared type is called a string.
            if value is None or schema == {"type": "string"}:
                return []
            # A list of objects is described as one of them.
            if isinstance(value, list) and "properties" in schema:
                schema = {"type": "array", "items": schema}
        return super().faults(value, schema, place, is_whole)

    def check(self, exchange: Any, template: str) -> Iterator[str]:
        route = template.removeprefix(GITLAB_ROOT + "projects/{id}/")
        found = super().check(exchange, template)
        return (fault for fault in found if (route, fault) not in GITLAB_ERRATA)


def graphql_faults(schema: Any, exchange: Any) -> Iterator[str]:
    """Runs the query on the mock's reply, which must come back as it is."""
    data = exchange["reply"]["data"]
    result = graphql.graphql_sync(
        schema,
        exchange["body"]["query"],
        root_value=data,
        variable_values=exchange["body"]["variables"],
        field_resolver=lambda parent, info, **_: parent[info.path.key],
        type_resolver=lambda value, *_: value.get("__typename", "User"),
    )
    yield from (error.message for error in result.errors or [])
    if not result.errors and result.data != data:
        yield "the reply has more than the query asks for"


def main(folder: Path, transcript: Path, gitlab_file: Path | None = None) -> int:
    github = Rest(json.loads((folder / "generated/api.github.com.json").read_text()))
    schema = graphql.build_schema((folder / "schema.graphql").read_text(), assume_valid=True)
    faults: dict[str, set[str]] = {}
    exchanges = [json.loads(line) for line in set(transcript.read_text().splitlines())]
    gitlab = GitlabRest(yaml.load(gitlab_file.read_text(), yaml.CSafeLoader)) if gitlab_file else None
    unchecked = 0
    for exchange in exchanges:
        method, path = exchange["method"], urlsplit(exchange["path"]).path
        rest = gitlab if path.startswith(GITLAB_ROOT) else github
        if rest is None:
            unchecked += 1
            continue
        if path == "/graphql":
            name, found = exchange["body"]["query"].split("(")[0], graphql_faults(schema, exchange)
        elif template := rest.route(method.lower(), path):
            name, found = f"{method} {template}", rest.check(exchange, template)
        elif path.startswith("/log-store/"):
            continue
        else:
            name, found = f"{method} {path}", iter(["there is no such route"])
        faults.setdefault(name, set()).update(found)
    for name, found_in_all in sorted(faults.items()):
        print(f"{name}: {'; '.join(sorted(found_in_all)) or 'as described'}")
    print(f"{len(exchanges) - unchecked} different exchanges")
    if unchecked:
        print(f"GitLab's {unchecked} exchanges were not checked, since its description was not given")
    return int(not faults or any(faults.values()))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
