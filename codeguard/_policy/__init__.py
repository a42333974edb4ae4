"""A policy as its owner wrote it: sentences, tools, context and examples."""

from codeguard._policy.pins import pinned_rules, rule_id
from codeguard._policy.policy import Policy, as_policy, needs_model, open_sentences
from codeguard._policy.tools import parse_tools

__all__ = ["Policy", "as_policy", "needs_model", "open_sentences", "parse_tools", "pinned_rules", "rule_id"]
