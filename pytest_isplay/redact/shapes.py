"""Credentials that can be told by their shape alone.

Each expression stays linear: a repeat is bounded, or ends the expression, or stops at the
character that would let another match start.
"""

import functools
import re
import string
from collections.abc import Iterator

from pytest_isplay.redact.spans import Occurrence

# A token is at least 20 of these characters, and holds no others.
_ALPHABET = string.ascii_letters + string.digits + "_-.:/+=~$"
_MARKS = bytes(ord("x" if chr(code) in _ALPHABET else " ") for code in range(256))
_SHORTEST = b"x" * 20
_INERT = "0123456789abcdef-:.+TZ"  # Digests, UUIDs and times are common, and hold no token.

_NOT_IN_A_BLOB = r"(?<![\w-]{35})"  # Any three characters turn up by chance in long URL-safe base64.

# `@` stands for a letter or a digit. Lengths are open-ended, because providers lengthen their tokens.
_TOKENS = {
    "jwt": r"eyJ@{8,}+(?:[-_]@++){0,8}={0,2}\.[\w=-]*+\.[\w.-]*[\w-]|eyJ@{8,}+\.eyJ[\w-]{8,}",
    # Clouds and infrastructure
    "aws-access-key": r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}(?!@)",
    "aws-bedrock-key": r"ABSK[A-Za-z0-9+/]{80,}=*|bedrock-api-key-[A-Za-z0-9+/]{40,}=*",
    "google-api-key": r"AIza[\w-]{35,}",
    "google-oauth-secret": r"GOCSPX-[\w-]{24,}",
    "google-oauth-token": r"ya29\.[\w.-]{20,}[\w-]|1//0[\w-]{40,}",
    "azure-client-secret": r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",
    "alibaba-access-key": r"LTAI@{16,20}(?!@)",
    "digitalocean-token": r"do[opr]_v1_[0-9a-f]{40,}",
    "heroku-key": r"HRKU-[\w-]{30,}",
    "databricks-token": r"dapi[0-9a-f]{32,}(?:-\d)?",
    "vault-token": r"hv[sbr]\.[\w-]{24,}",
    "terraform-token": r"@{14}\.atlasv1\.[\w=-]{40,}",
    "doppler-token": r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]{2,35}\.)?@{40,}",
    "pulumi-token": r"pul-[0-9a-f]{40,}",
    "supabase-key": r"sbp_[0-9a-f]{40,}|sb_secret_[\w-]{20,}",
    "planetscale-token": r"pscale_(?:tkn|pw|oauth)_[\w=-]{30,}",
    "tailscale-key": r"tskey-[a-z]{3,8}-@{6,}+-@{16,}",
    "grafana-token": r"glsa_@{32}_[0-9a-fA-F]{8}|glc_[A-Za-z0-9+/]{32,}=*",
    "sentry-token": r"sntry[su]_[\w+/=]{40,}",
    "1password-token": r"ops_eyJ[\w+/=-]{40,}",
    "age-key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    # Code hosting and package registries
    "github-token": r"ghs_\d{1,20}_eyJ[\w.-]{20,}[\w-]|gh[pousr]_@{20,}",
    "github-fine-grained-token": r"github_pat_@{20}\w*",
    "gitlab-token": r"gl(?:pat|ptt|dt|rt|cbt|ft|oas|soat|imt|agent)-[\w-]{20,}(?:\.(?:@@\.)?[0-9a-z]{9})?",
    "atlassian-token": r"AT[AC]TT3[\w=-]{40,}|ATBB@{28,}",
    "npm-token": r"npm_@{36,}",
    "pypi-token": r"pypi-AgE[\w-]{40,}",
    "rubygems-key": r"rubygems_[0-9a-f]{48,}",
    "nuget-key": r"oy2[a-z0-9]{43}(?!@)",
    "docker-token": r"dckr_[po]at_[\w-]{24,}",
    # Payments and shops
    "stripe-key": r"[sr]k_(?:live|test|prod)_@{12,}",
    "stripe-webhook-secret": r"whsec_[A-Za-z0-9+/]{24,}=*",
    "square-token": r"sq0(?:atp|csp)-[\w-]{22,}",
    "braintree-token": r"access_token\$(?:production|sandbox)\$@{16}\$[0-9a-f]{32}",
    "shopify-token": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    # Chat, mail and work tools
    "slack-token": r"xox(?:e\.xox)?[abcpres]-\d[A-Za-z0-9-]{14,}|xapp-\d-[A-Za-z0-9-]{20,}",
    "slack-webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{30,}",
    "discord-token": r"[MNO][DTjz]@{22,26}\.[\w-]{6}\.[\w-]{27,}",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d{15,22}/[\w-]{40,}",
    "telegram-token": r"(?:bot)?\d{8,12}:AA[\w-]{32,}",
    "twilio-key": r"SK[0-9a-f]{32}(?!@)",
    "sendgrid-key": r"SG\.[\w-]{20,24}\.[\w-]{39,}",
    "mailchimp-key": r"[0-9a-f]{32}-us\d{1,2}(?!@)",
    "linear-key": r"lin_api_@{36,}",
    "notion-token": r"ntn_@{40,}|secret_@{43}(?!@)",
    "postman-key": r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}",
    # Model providers
    "anthropic-key": r"sk-ant-[a-z]{3,8}\d\d-[\w-]{16,}",
    "openrouter-key": r"sk-or-v1-@{32,}",
    "openai-key": rf"sk-(?:proj|svcacct|admin|None)-[\w-]{{20,}}|sk-{_NOT_IN_A_BLOB}@{{20,}}",
    "huggingface-token": rf"hf_{_NOT_IN_A_BLOB}@{{30,}}",
    "groq-key": r"gsk_@{40,}",
    "xai-key": r"xai-@{40,}",
    "perplexity-key": r"pplx-@{40,}",
    "replicate-token": rf"r8_{_NOT_IN_A_BLOB}@{{35,}}",
    "nvidia-key": r"nvapi-[\w-]{50,}",
    "langsmith-key": r"lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}",
    "pinecone-key": r"pcsk_@{5,8}_@{40,}",
}
_RULES = list(_TOKENS)
# A token starts a word, and may do so right after an escape that ends in a letter or a digit.
_ESCAPE = r"\\[nrtbf]|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}(?:\[[0-9;]{0,20}m)?|%[0-9A-F]{2}|\x1b\[[0-9;]{0,20}m"


@functools.cache
def _tokens() -> re.Pattern[str]:
    # The empty group that ends each branch tells which one matched.
    branches = "|".join(f"(?:{expression})()" for expression in _TOKENS.values())
    return re.compile(f"(?<!@)(?=.{{20}})(?:{branches})".replace("@", "[A-Za-z0-9]"), re.ASCII)


def token_spans(text: str) -> Iterator[Occurrence]:
    """Searches only the stretches that are long enough, and most texts have none."""
    marks = text.encode("ascii", "replace").translate(_MARKS) + b" "
    start = marks.find(_SHORTEST)
    if start >= 0 and ("\\" in text or "%" in text or "\x1b" in text):
        text = re.sub(_ESCAPE, lambda escape: " " * len(escape[0]), text)
    while start >= 0:
        end = marks.find(b" ", start)
        if text[start:end].removeprefix("sha256").strip(_INERT):
            for match in _tokens().finditer(text, start, end):
                yield Occurrence(*match.span(), _RULES[(match.lastindex or 0) - 1], match[0])
        start = marks.find(_SHORTEST, end)
