"""Keep LLM agents inside a policy written in plain English."""
