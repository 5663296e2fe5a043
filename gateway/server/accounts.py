"""What goes with a key: headers and parameters that choose an account, project or workspace.

Sent beside another's key, they would let a caller reach and bill whatever that key can.
"""

import re
from urllib.parse import unquote

from gateway.policy.model import Upstream

_HEADER = re.compile(
    r"(?:openai|anthropic|chatgpt)-(?:organization|project|workspace|account|user-profile)(?:-id)?"
    r"|x-goog-(?:user-project|quota-user|request-params|cloud-target-resource|iam-.*)"
    r"|x-amz-.*|x-ms-authorization-auxiliary|ocp-apim-subscription-key|x-hf-bill-to"
)
_PARAMETERS = frozenset(
    "key $key api-key subscription-key access_token oauth_token userproject $userproject"
    " quotauser".split()
)


def without_account(
    upstream: Upstream, headers: list[tuple[str, str]], query: str
) -> tuple[list[tuple[str, str]], str]:
    passed = [name.lower() for name in upstream.pass_headers]
    kept = [
        (name, value)
        for name, value in headers
        if not _HEADER.fullmatch(name.lower().replace("_", "-")) or name.lower() in passed
    ]
    pairs = query.split("&")
    return kept, "&".join(p for p in pairs if unquote(p.split("=")[0]).lower() not in _PARAMETERS)
