"""Credentials known by their format: providers' keys, JWTs and private-key blocks."""

import re
from collections.abc import Iterator

from gateway.finding.detectors.rule import Extent, Match, Rule

_ALNUM = "[0-9A-Za-z]"
_URL_SAFE = r"[\w-]"
_BASE64 = "[0-9A-Za-z+/=]"

_FORMATS = {
    "OpenAI, Anthropic, OpenRouter, DeepSeek and others": rf"sk-{_URL_SAFE}{{20,}}",
    "Groq, xAI, Perplexity, Cerebras": rf"(?:gsk_|xai-|pplx-|csk-){_ALNUM}{{32,}}",
    "Hugging Face, Replicate": rf"(?:hf_|api_org_|r8_){_ALNUM}{{30,}}",
    "Fireworks": rf"fw_{_ALNUM}{{22,}}",
    "NVIDIA, Together, Pinecone, Tavily": rf"(?:nvapi-|tgp_v1_|pcsk_|tvly-){_URL_SAFE}{{30,}}",
    "ElevenLabs, Firecrawl": r"sk_[0-9a-f]{48}\b|fc-[0-9a-f]{32}\b",
    "Jina": rf"jina_{_URL_SAFE}{{60,}}",
    "Weights & Biases": r"wandb_v1_\w{70,}",
    "Azure": rf"{_ALNUM}{{52}}JQQJ9{_ALNUM}{{27,}}(?:==)?",
    "Cloudflare, Vercel": rf"(?:cf(?:ut|at|k)|vc[aikpr])_{_ALNUM}{{40,}}",
    "Heroku, PlanetScale": rf"(?:HRKU-|pscale_(?:pw|tkn|oauth)_){_URL_SAFE}{{32,}}",
    "Fly.io": rf"fo1_{_URL_SAFE}{{32,}}|fm(?:1[ar]|2)_{_BASE64}{{100,}}",
    "Terraform, Pulumi": rf"{_ALNUM}{{14}}\.atlasv1\.{_URL_SAFE}{{60,}}|pul-[0-9a-f]{{40}}",
    "1Password": r"ops_eyJ[\w+/=-]{100,}|A3-[0-9A-Z]{6}-[0-9A-Z-]{11,12}(?:-[0-9A-Z]{5}){3}",
    "Mailchimp, Brevo": r"[0-9a-f]{32}-us\d\d?\b|x(?:key|smtp)sib-[0-9a-f]{64}-\w{16}",
    "Resend": rf"re_{_ALNUM}{{8}}_{_ALNUM}{{24}}\b",
    "Airtable, HubSpot": rf"pat{_ALNUM}{{14}}\.[0-9a-f]{{64}}|pat-[a-z][a-z]\d-[0-9a-f-]{{36}}",
    "Figma": rf"figd_{_URL_SAFE}{{38,}}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{32,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16}\b",
    "Amazon Bedrock": rf"(?:ABSK|bedrock-api-key-){_BASE64}{{60,}}",
    "Google": rf"AIza{_URL_SAFE}{{35,}}|(?:GOCSPX-|1//0|AQ\.Ab){_URL_SAFE}{{24,}}",
    "Google OAuth": rf"ya29\.(?:c\.)?{_URL_SAFE}{{20,}}",
    "Alibaba Cloud, Tencent Cloud": rf"LTAI{_ALNUM}{{12,20}}\b|AKID{_ALNUM}{{32}}\b",
    "DigitalOcean, Databricks": r"do[opr]_v1_[0-9a-f]{64}|dapi[0-9a-f]{32}(?:-\d)?",
    "Vault": rf"hv[sbr]\.{_URL_SAFE}{{24,}}",
    "Doppler": rf"dp\.(?:[cps]t|sa|said|scim|audit)\.(?:[a-z0-9_-]{{2,35}}\.)?{_ALNUM}{{40,}}",
    "Supabase, Netlify, Tailscale": rf"(?:sbp_|sb_secret_|nfp_|tskey-){_URL_SAFE}{{24,}}",
    "Grafana, Sentry": r"(?:glsa_|glc_|sntry[su]_)[\w+/=]{32,}",
    "GitHub": rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{22,}}",
    "GitLab": r"gl(?:pat|dt|rtr?|ptt|cbt|oas|soat|ft|imt|agent|ffct|wt)-"
    rf"{_URL_SAFE}{{20,}}(?:(?:\.\w\w)?\.[0-9a-z]{{9}}\b)?",
    "Atlassian": r"(?:ATATT|ATCTT|ATBB)[\w=-]{28,}",
    "npm, PyPI, Docker": rf"npm_{_ALNUM}{{36,}}|(?:pypi-Ag|dckr_[po]at_){_URL_SAFE}{{24,}}",
    "Stripe": rf"[sr]k_(?:live|test|prod)_{_ALNUM}{{10,}}|whsec_{_BASE64}{{24,}}",
    "Square, Shopify": rf"sq0(?:atp|csp)-{_URL_SAFE}{{22,}}|shp(?:at|ca|pa|ss)_[0-9a-fA-F]{{32}}",
    "Braintree": r"access_token\$production\$[0-9a-z]{16}\$[0-9a-f]{32}",
    "Slack": r"(?:xoxe\.)?(?:xox[abeoprs]|xapp)-[0-9A-Za-z-]{10,}",
    "Discord": rf"[MNO][TDjz]{_ALNUM}{{22,26}}\.{_URL_SAFE}{{6}}\.{_URL_SAFE}{{27,}}",
    "Twilio, SendGrid": rf"SK[0-9a-f]{{32}}\b|SG\.{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43}}",
    "Notion, Linear, Postman": rf"(?:ntn_|secret_|lin_api_){_ALNUM}{{40,}}|PMAK-[0-9a-f-]{{59}}",
    "age": r"AGE-SECRET-KEY-1[0-9A-Z]{58}",
}
# The formats with no long run counted out, which is enough to pass over ordinary text.
_ANY_PREFIX = re.sub(r"\{\d\d+(?:,\d*)?\}", "+", rf"(?:\b|_)(?:{'|'.join(_FORMATS.values())})")
_WEBHOOK = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
    r"|open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/"
)
# `sk-your-api-key-goes-here`, `sk-learn-compatible-estimator`, `ghp_xxxxxxxx`
_EXAMPLE = re.compile(
    rb"[a-z]+(?:[_-][a-z]{1,14}){3,}|[a-z]+[_-][A-Z]{1,14}(?:[_-][A-Z]{1,14}){2,}"
    rb"|.{2,14}?[xX]{8}[xX_-]*"
)


def _unless_an_example(match: Match) -> Extent | None:
    return None if _EXAMPLE.fullmatch(match["value"]) else match.span("value")


_KIND = r"[0-9A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?"
_HEADER = rf"----[- ]BEGIN {_KIND}[- ]----"
_FOOTER = rf"(?P<footer>----[- ]END {_KIND}[- ]----)"
_BETWEEN = r"(?:(?!----)[\s\S])"
_LINE = rf"{_BASE64}{{20,}}+"
# Lines may sit behind line numbers, diff marks or quotes, and the block may be cut short.
_BLOCK = re.compile(
    (
        rf"{_HEADER}(?:{_BETWEEN}{{0,160}}?{_LINE}(?:{_BETWEEN}{{1,32}}?{_LINE})*+"
        rf"|(?:\s{{1,32}}{_BASE64}{{4,19}}){{1,4}}(?=\s{{1,32}}----[- ]END))"
        rf"(?:{_BETWEEN}{{0,96}}{_FOOTER}|\r?\n{_BASE64}{{1,19}}(?![ \w]))?"
    ).encode()
)
_HEADERS = re.compile(_HEADER.encode())
_BLOCK_LOOK_AHEAD = 300
_UNQUOTED = re.compile(rb'[^"]+')
_HAS_LINE = re.compile(_LINE.encode()).search
_IS_LAST_LINE = re.compile(rf"\s*{_BASE64}{{2,}}\s*(?:{_FOOTER})?".encode()).fullmatch


def _private_key(match: Match) -> Extent | None:
    block = _BLOCK.match(match.string, match.start())
    return block.span() if block else None


def _string_by_string(data: bytes, start: int, end: int) -> Iterator[Extent]:
    """Of a block that is spread over several quoted strings, those that hold its lines."""
    if data.find(b'"', start, end) < 0:
        yield start, end
        return
    in_body = False
    for piece in _UNQUOTED.finditer(data, start, end):
        is_key = data.startswith(b'":', piece.end())
        if _HAS_LINE(piece[0]) or (in_body and not is_key and _IS_LAST_LINE(piece[0])):
            in_body = True
            yield piece.span()


def open_block(data: bytes, offset: int) -> int:
    """`offset`, or the start of a private-key block that reaches past it or may still grow."""
    if b"PRIVATE KEY" not in data:
        return offset
    for header in _HEADERS.finditer(data):
        block = _BLOCK.match(data, header.start())
        closed = block and block["footer"]
        if (block or header).end() + (0 if closed else _BLOCK_LOOK_AHEAD) > offset:
            return min(offset, header.start())
    return offset


OPEN_HEADER = r"----(?:[- ]BEGIN [0-9A-Z ]{0,42}| )"

RULES = (
    Rule(
        "credential",
        rf"(?:\b|_)(?P<value>{'|'.join(_FORMATS.values())})",
        _unless_an_example,
        trigger=_ANY_PREFIX,
        overlapping=False,
    ),
    Rule("credential", rf"(?P<value>gwk_{_URL_SAFE}{{43}})"),
    Rule(
        "credential",
        rf"\b(?P<value>eyJ{_URL_SAFE}{{8,}}\.{_URL_SAFE}*\.{_URL_SAFE}+(?:\.{_URL_SAFE}{{16,}}){{0,2}}"
        rf"|eyJ{_URL_SAFE}{{8,}}\.eyJ{_URL_SAFE}{{8,}})",
        overlapping=False,
    ),
    Rule(
        "credential",
        rf"(?:\b|bot)(?P<value>\d{{8,10}}:AA{_URL_SAFE}{{33}})",  # Telegram
        trigger=r"\d:AA",
    ),
    Rule(
        "credential",
        r"(?:^|[^\w~.-])(?P<value>[\w~.-]{3}\dQ~[\w~.-]{31,34})",  # Microsoft Entra
        trigger=r"\dQ~",
    ),
    Rule(
        "credential",
        rf"(?:{_WEBHOOK})(?P<value>[\w/-]{{24,}})",
        overlapping=False,
    ),
    Rule(
        "credential",
        rf"{_HEADER}(?:-?[^-])*?{_BASE64}{{4}}",
        _private_key,
        trigger="PRIVATE KEY",
        overlapping=False,
        split=_string_by_string,
    ),
)
