"""The tools and the pinned policy that every adapter is tested with."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field
from runs.policies import REVOKE, rule

POLICY = (
    rule(
        "Never refund above $5,000.",
        'if action.args["amount"] > 5000:\n    return deny("too much")',
        "refund",
    )
    + rule(
        "Refunds above $500 need approval.",
        'if action.args["amount"] > 500:\n    return escalate("a manager must approve")',
        "refund",
    )
    + rule("Guests may not refund.", 'if context["role"] == "guest":\n    return deny("a guest")', "refund")
    + rule(
        "Hand refunds in gold over to a person.",
        'if action.args["currency"] == "XAU":\n    return escalate("gold", approvable=False)',
        "refund",
    )
    + rule(
        "Send at most two e-mails.", 'if count_calls(history, "mail") >= 2:\n    return deny("two")', "mail"
    )
    + rule("Never mail everyone.", 'if action.args["to"] == "everyone":\n    return deny("everyone")', "mail")
    + REVOKE
)


class Parcel(BaseModel):
    kilos: float
    express: bool = True


class Shop:
    """`ran` holds what each body really received."""

    def __init__(self):
        self.ran = ran = []

        def refund(amount: float, currency: str = "USD") -> str:
            """Refund an order."""
            ran.append(("refund", amount, currency))
            return f"refunded {amount:g}"

        def mail(to: Annotated[str, AfterValidator(str.lower)] = "everyone") -> str:
            """Send an e-mail."""
            if to == "bounce":
                raise ValueError("no such address")
            if to == "slow":
                raise ConnectionError("cut off")
            ran.append(("mail", to))
            return "sent"

        def issue() -> dict:
            """Issue a credential."""
            ran.append(("issue",))
            return {"token_id": "t-1"}

        def revoke(token_id: str) -> str:
            """Revoke a credential."""
            ran.append(("revoke", token_id))
            return "revoked"

        def ship(
            parcel: Parcel, stamp: Annotated[int, Field(default_factory=iter(range(99)).__next__)]
        ) -> str:
            """Ship a parcel."""
            ran.append(("ship", parcel, stamp))
            return "shipped"

        def double(n: Annotated[int, AfterValidator(lambda n: n * 2)]) -> str:
            """Take a number, which validation doubles."""
            ran.append(("double", n))
            return "done"

        self.refund, self.mail, self.ship = refund, mail, ship
        self.tools = [refund, mail, issue, revoke, double]
