"""LangGraph's stock agent, with a checkpoint synced to SQLite at each step."""

import given
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver


@tool
def bash(command: str) -> str:
    """Run a shell command."""
    return given.shell(command)


with SqliteSaver.from_conn_string(str(given.STATE / "checkpoints.sqlite")) as saver:
    agent = create_agent(ChatOpenAI(model="mock-model", base_url=given.URL), [bash], checkpointer=saver)
    agent.invoke(
        {"messages": [("user", given.TASK)]}, {"configurable": {"thread_id": "task"}}, durability="sync"
    )
