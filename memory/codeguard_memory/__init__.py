"""The seed (policy, plan, code) examples, as YAML files in this folder."""
