"""Builds conversations in OpenAI's form."""

import json


def exchange(tool, args, result="", id="c", **said):
    """A tool call and its answer. `said` holds more fields of the assistant's message."""
    call = {"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "tool_calls": [call], **said},
        {"role": "tool", "tool_call_id": id, "content": content},
    ]
