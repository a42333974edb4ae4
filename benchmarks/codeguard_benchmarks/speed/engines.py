"""The refund policy in each engine, set up in the fastest way that the engine offers."""

from collections.abc import Callable, Mapping
from typing import Any

from codeguard import Guard, Policy
from codeguard_benchmarks.speed.workload import POLICY, Engine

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

    def request(args: dict[str, Any], context: dict[str, Any]) -> Callable[[], bool]:
        action = {"tool": "refund", "args": args}
        return lambda: check(chosen, action, context=context).allowed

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

    def request(args: dict[str, Any], context: dict[str, Any]) -> Callable[[], bool]:
        facts = {"tool_name": "refund", **args, **context}
        return lambda: evaluator.evaluate(facts).allowed

    return request


def _cedar() -> Engine:
    import cedarpy

    policies, entities = cedarpy.PolicySet.from_str(_CEDAR), cedarpy.Entities.from_json_str("[]")
    parties = {"principal": 'Agent::"a"', "action": 'Action::"refund"', "resource": 'Order::"o"'}

    def request(args: dict[str, Any], context: dict[str, Any]) -> Callable[[], bool]:
        asked = {**parties, "context": args | context}
        return lambda: cedarpy.is_authorized(asked, policies, entities).allowed

    return request


def _rego() -> Engine:
    import regopy

    interpreter = regopy.Interpreter()
    interpreter.add_module("refunds.rego", _REGO)
    bundle = interpreter.build(None, ["refunds/allow"])

    def request(args: dict[str, Any], context: dict[str, Any]) -> Callable[[], bool]:
        facts = args | context

        def allowed() -> bool:
            interpreter.set_input(regopy.Input(facts))
            return interpreter.query_bundle_entrypoint(bundle, "refunds/allow")[0].expressions[0] is True

        return allowed

    return request


PEERS: Mapping[str, Callable[[], Engine]] = {"agent-os-kernel": _agent_os, "cedarpy": _cedar, "regopy": _rego}
