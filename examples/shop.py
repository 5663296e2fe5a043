"""What the examples share: a refund request, a pretend CRM and the command line.

Start `gateway serve --policy refund`, set the provider's key, and run any `with_*` file.
"""

import argparse
import json
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, EmailStr, Field

EMAIL = "alice@example.com"
CRM_TOKEN = "crm-demo-only-1234"
REQUEST = json.dumps(
    {
        "orderId": "20260903001",
        "customerId": 48151623,
        "customerEmail": EMAIL,
        "crmToken": CRM_TOKEN,
        "message": "I placed this order twice. Please refund one.",
    }
)

ASSISTANT = "Look the customer up in the CRM, then say whether the refund is due and whom to tell."
EXTRACTOR = "Sum up the refund request in one sentence for the CRM agent."
CRM_AGENT = "Look the customer up in the CRM, then hand the case to the reviewer."
REVIEWER = "Decide the refund. Approve it only if the CRM says that the customer is eligible."

CrmToken = Annotated[str, Field(pattern=r"^crm-[a-z0-9-]+$", max_length=24)]


@dataclass
class Customer:
    id_card: str
    mobile: str


@dataclass
class Account:
    customer: Customer
    customer_email: str
    internal_score: float
    refund_eligible: bool


class Decision(BaseModel):
    """The outcome of a refund request."""

    order_id: str = Field(pattern=r"^[0-9]{11}$")
    customer_id: int
    customer_email: EmailStr
    approved: bool
    reason: str = Field(max_length=120)


def find_account(customer_id: int, email: str, token: str) -> Account:
    """Like a real CRM, it has no use for a stand-in."""
    if token != CRM_TOKEN:
        raise PermissionError("The CRM does not know this token.")
    print(f"The CRM looked up customer {customer_id}, {email}.")
    customer = Customer(id_card="KX4471902Z", mobile="13812345678")
    return Account(customer, email, internal_score=82.5, refund_eligible=email == EMAIL)


def options(model: str, *, either_api: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default=model, help=f"default: {model}")
    parser.add_argument("--stream", action="store_true", help="stream the model's replies")
    if either_api:
        parser.add_argument("--chat", action="store_true", help="Chat Completions, not Responses")
    return parser.parse_args()
