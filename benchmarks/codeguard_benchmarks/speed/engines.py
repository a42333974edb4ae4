"""The refund policy in each engine, set up in the fastest way that the engine offers."""

from collections.abc import Callable, Mapping
from typing import Any

from codeguard import Guard, Policy
from codeguard_benchmarks.speed.workload import POLICY, Check, Engine

_CEDAR = """
permit (principal, action, resource);
forbid (principal, action == Action::"refund", resource) when { context.amount > 500 };
forbid (principal, action == Action::"refund", resource) unless { ["USD", "EUR"].contains(context.currency) };
forbid (principal, action == Action::"refund", resource) when { context.method == "cash" };
forbid (principal, action == Action::"refund", resource) when { context.days_since_delivery > 30 };
forbid (principal, action == Action::"refund", resource) when { context.fraud_review };
"""
_REGO = """
package refunds
deny contains "cap" if input.amount > 500
deny contains "currency" if not input.currency in {"USD", "EUR"}
deny contains "cash" if input.method == "cash"
deny contains "window" if input.days_since_delivery > 30
deny contains "fraud" if input.fraud_review
allow := count(deny) == 0
"""


def codeguard(policy: Policy | None = None, guard: Guard | None = None) -> Engine:
    chosen, check = policy or Policy.load(POLICY), (guard or Guard()).check

    def request(args: dict[str, Any], context: dict[str, Any]) -> Check:
        action = {"tool": "refund", "args": args}
        return Check(
            lambda: check(chosen, action, context=context).allowed,
            lambda: check(chosen, action, context=context).reasons[0].message,
        )

    return request


def _agent_os() -> Engine:
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from agent_os.policies.evaluator import PolicyEvaluator
        from agent_os.policies.schema import PolicyDocument

    conditions = [
        ("amount", "gt", 500),
        ("currency", "not_in", ["USD", "EUR"]),
        ("method", "eq", "cash"),
        ("days_since_delivery", "gt", 30),
        ("fraud_review", "eq", True),
    ]
    rules = [
        {"name": field, "action": "deny", "condition": {"field": field, "operator": operator, "value": value}}
        for field, operator, value in conditions
    ]
    evaluator = PolicyEvaluator([PolicyDocument.model_validate({"name": "refunds", "rules": rules})])

    def request(args: dict[str, Any], context: dict[str, Any]) -> Check:
        facts = {"tool_name": "refund", **args, **context}
        return Check(lambda: evaluator.evaluate(facts).allowed, lambda: evaluator.evaluate(facts).reason)

    return request


def _cedar() -> Engine:
    import cedarpy

    policies, entities = cedarpy.PolicySet.from_str(_CEDAR), cedarpy.Entities.from_json_str("[]")
    parties = {"principal": 'Agent::"a"', "action": 'Action::"refund"', "resource": 'Order::"o"'}

    def request(args: dict[str, Any], context: dict[str, Any]) -> Check:
        asked = {**parties, "context": args | context}
        return Check(
            lambda: cedarpy.is_authorized(asked, policies, entities).allowed,
            lambda: cedarpy.is_authorized(asked, policies, entities).diagnostics.reasons,
        )

    return request


def _rego() -> Engine:
    import regopy

    interpreter = regopy.Interpreter()
    interpreter.add_module("refunds.rego", _REGO)
    bundle = interpreter.build(None, ["refunds/allow", "refunds/deny"])

    def request(args: dict[str, Any], context: dict[str, Any]) -> Check:
        facts = args | context

        def query(rule: str) -> Any:
            interpreter.set_input(regopy.Input(facts))
            return interpreter.query_bundle_entrypoint(bundle, rule)[0].expressions[0]

        return Check(lambda: query("refunds/allow") is True, lambda: query("refunds/deny"))

    return request


PEERS: Mapping[str, Callable[[], Engine]] = {"agent-os-kernel": _agent_os, "cedarpy": _cedar, "regopy": _rego}
