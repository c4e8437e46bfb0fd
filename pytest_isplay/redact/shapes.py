"""Credentials that can be told by their shape alone.

Each expression stays linear: a repeat is bounded, or ends the expression, or stops at the
character that would let another match start.
"""

import functools
import re
from collections.abc import Iterator

from pytest_isplay.redact.spans import Occurrence, long_stretches, span_of

_NOT_IN_A_BLOB = r"(?<![\w-]{35})"  # Any three characters turn up by chance in long URL-safe base64.

# `@` stands for a letter or a digit. Lengths are open-ended, because providers lengthen their tokens.
_TOKENS = {
    "jwt": r"eyJ@{8,}(?:[-_]@+){0,8}={0,2}\.[\w=-]*\.[\w.-]*[\w-]|eyJ@{8,}\.eyJ[\w-]{8,}",
    # Clouds and infrastructure
    "aws-access-key": r"A(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])[A-Z0-9]{16}(?!@)",
    "aws-bedrock-key": r"ABSK[A-Za-z0-9+/]{80,}=*|bedrock-api-key-[A-Za-z0-9+/]{40,}=*",
    "google-api-key": r"AIza[\w-]{35,}",
    "gemini-key": r"AQ\.(?=[\w-]{0,39}[a-z])(?=[\w-]{1,39}[A-Z])[\w-]{40,}",
    "google-oauth-secret": r"GOCSPX-[\w-]{24,}",
    "google-oauth-token": r"ya29\.[\w.-]{20,}[\w-]|1//0[\w-]{40,}",
    "azure-client-secret": r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",
    "azure-key": r"@{52}JQQJ99@{26,}={0,2}",
    "cloudflare-token": r"cf(?:ut|at|k)_@{40,}|v1\.0-[0-9a-f]{24}-[0-9a-f]{100,}",
    "fly-token": r"fo1_[\w-]{43,}|fm(?:1[ar]|2)_[A-Za-z0-9+/]{100,}=*",
    "vercel-token": r"vc[kpiar]_@{40,}",
    "netlify-token": r"nf[pcoub]_@{36,}",
    "openshift-token": r"sha256~[\w-]{43,}",
    "dynatrace-token": r"dt0[cs]\d\d\.@{8,24}\.@{64,}",
    "new-relic-key": r"NR(?:AK|II)-[\w-]{27,}",
    "prefect-key": r"pn[ub]_@{36,}",
    "alibaba-access-key": r"LTAI@{16,20}(?!@)",
    "digitalocean-token": r"do[opr]_v1_[0-9a-f]{40,}",
    "heroku-key": r"HRKU-[\w-]{30,}",
    "databricks-token": r"dapi[0-9a-f]{32,}(?:-\d)?",
    "vault-token": r"hv[sbr]\.[\w-]{24,}|s\.(?<![\w.]s\.)(?=@{0,23}\d)(?=@{0,23}[A-Z])@{24}(?![\w.])",
    "terraform-token": r"@{14}\.atlasv1\.[\w=-]{40,}",
    "doppler-token": r"dp\.(?:pt|st|sa|ct|scim|audit)\.(?:[\w-]{2,35}\.)?@{40,}",
    "pulumi-token": r"pul-[0-9a-f]{40,}",
    "supabase-key": r"sbp_[0-9a-f]{40,}|sb_secret_[\w-]{20,}",
    "planetscale-token": r"pscale_(?:tkn|pw|oauth)_[\w=.-]{29,}[\w=-]",
    "tailscale-key": r"tskey-[a-z]{3,8}-@{6,}-@{16,}",
    "grafana-token": r"glsa_@{32}_[0-9a-fA-F]{8}|(?:glc_|eyJrIjoi)[A-Za-z0-9+/]{32,}=*",
    "sentry-token": r"sntry[su]_[\w+/=]{40,}",
    "1password-token": r"ops_eyJ[\w+/=-]{40,}|A3-[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}",
    "yandex-key": (
        r"t1\.[\w-]{20,400}={0,2}\.[\w-]{86,}={0,2}"
        r"|(?:AQVN|YC[A-Za-z]{2})(?<![\w+/-].{4})(?=[\w-]{0,34}[a-z])[\w-]{35,38}(?![\w+/=-])"
    ),
    "scalingo-token": r"tk-us-[\w-]{48,}",
    "clickhouse-secret": r"4b1d(?<![\w+/-]4b1d)(?=@{0,37}[G-Zg-z])@{38}(?![\w+/=-])",
    "infracost-key": r"ico-(?=@{0,31}[G-Zg-z])@{32,}",
    "defined-networking-key": r"dnkey-@{26}-@{52,}",
    "settlemint-token": r"sm_[aps]at_@{16,}",
    "authress-key": r"(?:sc|scauth|ext|authress)_@{5,30}\.@{4,6}\.acc[_-][A-Za-z0-9-]{10,32}\.[\w+/=-]{30,}",
    "maxmind-key": r"@{6}_@{29}_mmk(?!@)",
    "age-key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    # Code hosting and package registries
    "github-token": r"ghs_\d{1,20}_eyJ[\w.-]{20,}[\w-]|gh[pousr]_@{20,}",
    "github-fine-grained-token": r"github_pat_(?:@{20}|\w{82})\w*",
    "gitlab-token": (
        r"(?:gl(?:pat|ptt|dt|rtr?|cbt|ft|ffct|oas|soat|imt|agent|wt)-|GR1348941)[\w-]{20,}(?:\.(?:@@\.)?[0-9a-z]{9})?"
    ),
    "atlassian-token": r"AT[AC]TT3[\w=-]{40,}|ATBB@{28,}",
    "artifactory-token": r"AKCp@{60,}|cmVmd@{59,}",
    "sonar-token": r"sq[upa]_[0-9a-f]{40,}",
    "sourcegraph-token": r"sgp_(?:(?:[0-9a-f]{16}|local)_)?[0-9a-f]{40,}",
    "circleci-token": r"CCIP(?:AT|RJ)_@{20,24}_[0-9a-f]{40,}",
    "harness-token": r"[ps]at\.[\w-]{22}\.@{24}\.@{20,}",
    "octopus-key": r"API-(?=@{0,25}[G-Z])(?=@{0,25}\d|[A-Z]{0,21}[B-DF-HJ-NP-TV-Z]{5})[A-Z0-9]{26,32}(?![\w-])",
    "clojars-token": r"CLOJARS_@{60,}",
    "npm-token": r"npm_@{36,}",
    "pypi-token": r"pypi-Ag[EA][\w-]{40,}",
    "rubygems-key": r"rubygems_[0-9a-f]{48,}",
    "nuget-key": r"oy2[a-z0-9]{43}(?!@)",
    "docker-token": r"dckr_[po]at_[\w-]{24,}",
    # Payments and shops
    "stripe-key": r"[sr]k_(?:live|test|prod|org(?:_live|_test)?)_@{12,}",
    "stripe-webhook-secret": r"whsec_[A-Za-z0-9+/]{24,}=*",
    "square-token": r"sq0(?:atp|csp)-[\w-]{22,}|EAAA(?<![\w+/-]EAAA)(?!AA)[\w-]{60}(?![\w+/=-])",
    "braintree-token": r"access_token\$(?:production|sandbox)\$@{16}\$[0-9a-f]{32}",
    "plaid-token": r"access-(?:sandbox|development|production)-[0-9a-f-]{36}",
    "flutterwave-key": r"FLWSECK(?:_TEST)?-@{12,}(?:-X)?",
    "lob-key": r"(?:live|test)_[0-9a-f]{35}(?!@)",
    "easypost-key": r"EZ[AT]K@{54,}",
    "shippo-token": r"shippo_(?:live|test)_@{40,}",
    "duffel-token": r"duffel_(?:live|test)_[\w=-]{43,}",
    "shopify-token": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    # Chat, mail and work tools
    "slack-token": r"xox(?:e\.xox)?[abcopres]-(?:\d[A-Za-z0-9-]{14,}|@{15,})|xapp-\d-[A-Za-z0-9-]{20,}",
    "slack-webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{30,}",
    "teams-webhook": r"IncomingWebhook/@{32}/[\w/-]{36,}",
    "facebook-token": r"EAA(?<![\w+/-]EAA)[B-Za-z]@{100,}(?![\w+/=-])",
    "discord-token": r"[MNO][DTjz]@{22,26}\.[\w-]{6}\.[\w-]{27,}",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d{15,22}/[\w-]{40,}",
    "telegram-token": r"(?:bot)?\d{5,16}:AA[\w-]{32,}",
    "twilio-key": r"SK[0-9a-fA-F]{32}(?!@)",
    "sendgrid-key": r"SG\.[\w-]{20,24}\.[\w-]{39,}|SG\.(?=[\w=.-]{0,65}\d)[\w=.-]{65}[\w=-]+",
    "mailgun-key": r"key-(?<![\w-]key-)[0-9a-f]{32}(?![\w-])",
    "mailchimp-key": r"[0-9a-f]{32}-us\d{1,2}(?!@)",
    "brevo-key": r"x(?:key|smtp)sib-[0-9a-f]{64}-@{16}",
    "resend-key": r"re_@{8}_(?=@{0,23}\d)@{24}(?!\w)",
    "airtable-token": r"pat@{14}\.[0-9a-f]{64}",
    "hubspot-token": r"pat-(?:na|eu|ap)\d-[0-9a-f-]{36}",
    "figma-token": r"figd_[\w-]{40,}",
    "dropbox-token": r"sl\.(?:u\.)?[\w-]{130,}",
    "typeform-token": r"tfp_@{40,}\w*",
    "linear-key": r"lin_(?:api|oauth)_@{36,}",
    "notion-token": r"ntn_@{40,}|secret_@{43}(?!@)",
    "adobe-secret": r"p8e-(?<![\w-]p8e-)[\w-]{32,}",
    "frameio-token": r"fio-u-[\w=-]{64,}",
    "readme-key": r"rdme_@{70,}",
    "intra42-secret": r"s-s4t2(?:ud|af)-[0-9a-fA-F]{64,}",
    "mapbox-secret": r"sk\.eyJ[\w-]{20,400}\.[\w-]{20,}",
    "postman-key": r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}",
    # Model providers
    "anthropic-key": r"sk-ant-[a-z]{3,8}\d\d-[\w-]{16,}",
    "openrouter-key": r"sk-or-v1-@{32,}",
    "langfuse-key": r"sk-lf-[0-9a-f-]{36}",
    "openai-key": rf"sk-(?:proj|svcacct|service|admin|None)-[\w-]{{20,}}|sk-{_NOT_IN_A_BLOB}@{{20,}}",
    "huggingface-token": rf"hf_{_NOT_IN_A_BLOB}@{{30,}}|api_org_@{{34,}}",
    "groq-key": r"gsk_@{40,}",
    "xai-key": r"xai-@{40,}",
    "perplexity-key": r"pplx-@{40,}",
    "replicate-token": rf"r8_{_NOT_IN_A_BLOB}@{{35,}}",
    "nvidia-key": r"nvapi-[\w-]{50,}",
    "langsmith-key": r"lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}|ls__[0-9a-f]{32}",
    "pinecone-key": r"pcsk_@{5,8}_@{40,}",
    "together-key": r"tgp_v1_[\w-]{40,}",
    "cerebras-key": r"csk-[a-z0-9]{40,}",
    "fireworks-key": r"fw_(?<![\w-]fw_)(?=@{0,23}\d)@{22,24}(?![\w-])",
    "elevenlabs-key": r"sk_[0-9a-f]{48}(?!@)",
    "voyage-key": r"pa-(?<![\w-]pa-)(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])",
    "jina-key": r"jina_[0-9a-f]{32}[\w-]{20,}",
    "llamacloud-key": r"llx-@{40,}",
    # Agents' tools and tracing
    "tavily-key": r"tvly-(?:[a-z]{3,4}-)?@{30,}",
    "firecrawl-key": r"fc-[0-9a-f]{32}(?![\w-])",
    "e2b-key": r"(?:sk_)?e2b_[0-9a-f]{40,}",
    "browserbase-key": r"bb_(?:live|test)_[\w-]{24,}",
    "apify-token": r"apify_api_@{36,}",
    "logfire-token": r"pylf_v\d_[a-z]{2,10}_[\w-]{40,}",
    "wandb-key": r"wandb_v1_\w{60,}",
    "posthog-key": r"ph[xs]_@{40,}",
}
# These hold a character that ends a long stretch. Each has a text that it can't be without.
_PARTED_TOKENS = {
    "facebook-app-token": ("|", r"(?<![0-9])[0-9]{15,16}\|(?=[\w-]{0,26}[A-Z])(?=[\w-]{0,26}[a-z])[\w-]{27}(?![\w-])"),
    "twitter-token": ("A" * 21, r"(?<![A-Z0-9+/%])A{21,22}(?=\w{0,80}%)(?![\w%]{0,80}A{8})(?!A)[A-Za-z0-9%]{80,}"),
}
_RULES = list(_TOKENS)
# As manuals write a token.
_EXAMPLE = r"[xX]{12}|^A.{12}EXAMPLE$|^.{0,16}[_-](?:your|YOUR)[_-][A-Za-z_-]*$"


@functools.cache
def _tokens() -> re.Pattern[str]:
    # The empty group that ends each branch tells which one matched.
    branches = "|".join(f"(?:{expression})()" for expression in _TOKENS.values())
    return re.compile(f"(?<!@)(?=.{{20}})(?:{branches})".replace("@", "[A-Za-z0-9]"), re.ASCII)


def token_spans(text: str) -> Iterator[Occurrence]:
    for rule, (hint, expression) in _PARTED_TOKENS.items():
        if hint in text:
            yield from (span_of(match, rule) for match in re.finditer(expression, text))
    for offset, stretch in long_stretches(text):
        for match in _tokens().finditer(stretch):
            if not re.search(_EXAMPLE, match[0]):
                rule = _RULES[(match.lastindex or 0) - 1]
                yield Occurrence(offset + match.start(), offset + match.end(), rule, match[0])
