"""The two ways in which the gateway says no. Neither message ever holds a sensitive value."""

STATUS_BY_CODE = {
    "credential_in_prompt": 400,
    "unscannable_content": 400,
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "unsupported_endpoint": 404,
    "request_timeout": 408,
    "request_too_large": 413,
    "unsupported_encoding": 415,
    "tool_call_refused": 422,
    "internal_error": 500,
    "last_check_failed": 500,
    "upstream_failed": 502,
    "vault_unavailable": 503,
    "audit_unavailable": 503,
    "issuer_unavailable": 503,
    "credential_unavailable": 503,
    "overloaded": 503,
    "policy_unavailable": 503,
    "upstream_timeout": 504,
}


class Refusal(Exception):
    """Ends one request. The message says where, why and what to do."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status or STATUS_BY_CODE[code]


class SetupError(Exception):
    """Stops a command before it starts work: a bad policy, key, flag or vault."""


class UnsafeValue(Exception):
    """A value cannot be written safely where its token stands."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
