"""A plain loop as a DBOS workflow on SQLite, in which each model call and each command is a step."""

import http.client
import json
from typing import Any
from urllib.parse import urlsplit

import given
from dbos import DBOS

Message = dict[str, Any]
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]

DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{given.STATE}/dbos.sqlite"})
connection = http.client.HTTPConnection(urlsplit(given.URL).netloc)
shell = DBOS.step()(given.shell)


@DBOS.step()
def chat(messages: list[Message]) -> Message:
    body = json.dumps({"model": "mock-model", "messages": messages, "tools": TOOLS})
    connection.request("POST", "/v1/chat/completions", body.encode())
    reply: Message = json.load(connection.getresponse())["choices"][0]["message"]
    return reply


@DBOS.workflow()
def agent() -> None:
    messages: list[Message] = [{"role": "user", "content": given.TASK}]
    while calls := (reply := chat(messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            output = shell(json.loads(call["function"]["arguments"])["command"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


DBOS.launch()
agent()
DBOS.destroy()
