"""The OpenHands SDK's default agent, without the browser, and with its conversation saved."""

from pathlib import Path

import given
from openhands.sdk import LLM, LocalConversation
from openhands.tools.preset.default import get_default_agent

llm = LLM(model="openai/mock-model", base_url=given.URL, api_key="dummy-key-for-the-mock", usage_id="agent")
conversation = LocalConversation(
    agent=get_default_agent(llm, cli_mode=True),
    workspace=Path.cwd(),
    persistence_dir=given.STATE,
    visualizer=None,
    stuck_detection=False,
    max_iteration_per_run=5000,
)
conversation.send_message(given.TASK)
conversation.run()
conversation.close()
