"""mini-swe-agent's command line with its stock configuration, less the rendering on the console."""

import importlib
import json
import os
from pathlib import Path

import given

prices = Path.home() / "prices.json"
price = {
    "input_cost_per_token": 1e-6,
    "output_cost_per_token": 1e-6,
    "litellm_provider": "openai",
    "mode": "chat",
}
prices.write_text(json.dumps({"openai/mock-model": price}))
os.environ.update(MSWEA_CONFIGURED="true", LITELLM_MODEL_REGISTRY_PATH=str(prices), OPENAI_API_BASE=given.URL)

# It reads those variables as it is imported.
app = importlib.import_module("minisweagent.run.mini").app
unattended = ["-y", "--exit-immediately", "--agent-class", "default", "-l", "0"]
app([*unattended, "-m", "openai/mock-model", "-t", given.TASK, "-o", str(given.STATE / "trajectory.json")])
