"""Run PandasAI on one question, in its own venv. The arguments are URL, CSV_PATH and QUESTION."""

import json
import sys
import sysconfig
import urllib.request
from contextlib import redirect_stdout

import pandasai
from pandasai.llm.base import LLM


class HttpModel(LLM):
    """A minimal PandasAI model, so that importing a provider's SDK does not affect the timing."""

    type = "served"

    def call(self, instruction, context=None):
        # A retry prompt has a traceback. Removing the venv's path makes recorded replies portable.
        prompt = instruction.to_string().replace(sysconfig.get_path("purelib"), "")
        body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
        with urllib.request.urlopen(sys.argv[1], json.dumps(body).encode()) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]


pandasai.config.set({"llm": HttpModel(), "save_logs": False})
with redirect_stdout(sys.stderr):
    response = pandasai.read_csv(sys.argv[2]).chat(sys.argv[3])
value = response.value
if hasattr(value, "columns"):
    value = value.values.tolist()
print(json.dumps(None if response.type == "error" else value, default=str))
