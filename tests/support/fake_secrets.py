"""Fake credentials, built at run time so that no token-shaped text is committed."""

import base64
import json
import random
import string
import uuid

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
BASE64 = ALNUM + "+/"
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{seed} {length} {alphabet}").choices(alphabet, k=length))


def fake_token(seed=0):
    return "ghp_" + noise(36, seed=seed)


def with_check_digit(digits):
    total = sum(int(digit) if at % 2 else sum(divmod(int(digit) * 2, 10)) for at, digit in enumerate(digits[::-1]))
    return digits + str(-total % 10)


def fake_card(seed=0):
    return with_check_digit("4" + noise(14, string.digits, seed))


def fake_uuid(seed=0):
    return str(uuid.UUID(noise(32, HEX, seed), version=4))


def fake_private_key(kind="RSA ", seed=0):
    label = f"{kind}PRIVATE KEY"
    lines = [noise(64, BASE64, seed=(seed, line)) for line in range(6)]
    return "\n".join([f"-----BEGIN {label}-----", *lines, noise(10) + "==", f"-----END {label}-----"])


def _jwt_part(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


# Each is named after the rule that finds it.
SHAPES = {
    "private-key": fake_private_key(),
    "jwt": ".".join([_jwt_part({"alg": "HS256"}), _jwt_part({"sub": "ada"}), noise(43, URLSAFE)]),
    "aws-access-key": "AKIA" + noise(16, UPPER),
    "aws-bedrock-key": "ABSK" + noise(128, BASE64),
    "google-api-key": "AIza" + noise(35, URLSAFE),
    "google-oauth-secret": "GOCSPX-" + noise(28, URLSAFE),
    "google-oauth-token": "ya29." + noise(120, URLSAFE),
    "azure-client-secret": noise(3) + "8Q~" + noise(34),
    "alibaba-access-key": "LTAI" + noise(20),
    "digitalocean-token": "dop_v1_" + noise(64, HEX),
    "heroku-key": "HRKU-" + noise(60, URLSAFE),
    "databricks-token": "dapi" + noise(32, HEX),
    "vault-token": "hvs." + noise(95, URLSAFE),
    "terraform-token": noise(14) + ".atlasv1." + noise(67),
    "doppler-token": "dp.pt." + noise(43),
    "pulumi-token": "pul-" + noise(40, HEX),
    "supabase-key": "sbp_" + noise(40, HEX),
    "planetscale-token": "pscale_tkn_" + noise(43, URLSAFE),
    "tailscale-key": "tskey-auth-" + noise(12) + "-" + noise(32),
    "grafana-token": "glsa_" + noise(32) + "_" + noise(8, HEX),
    "sentry-token": "sntryu_" + noise(64, HEX),
    "1password-token": "ops_eyJ" + noise(250),
    "age-key": "AGE-SECRET-KEY-1" + noise(58, UPPER),
    "github-token": fake_token(),
    "github-fine-grained-token": "github_pat_" + noise(22) + "_" + noise(59),
    "gitlab-token": "glpat-" + noise(20, URLSAFE),
    "atlassian-token": "ATATT3" + noise(186, URLSAFE),
    "npm-token": "npm_" + noise(36),
    "pypi-token": "pypi-AgE" + noise(150, URLSAFE),
    "rubygems-key": "rubygems_" + noise(48, HEX),
    "nuget-key": "oy2" + noise(43).lower(),
    "docker-token": "dckr_pat_" + noise(27, URLSAFE),
    "stripe-key": "sk_live_" + noise(99),
    "stripe-webhook-secret": "whsec_" + noise(32),
    "square-token": "sq0atp-" + noise(22, URLSAFE),
    "braintree-token": "access_token$production$" + noise(16).lower() + "$" + noise(32, HEX),
    "shopify-token": "shpat_" + noise(32, HEX),
    "slack-token": "-".join(["xoxb", noise(12, string.digits), noise(13, string.digits), noise(24)]),
    "slack-webhook": "/".join(["hooks.slack.com/services", "T" + noise(8, UPPER), "B" + noise(10, UPPER), noise(24)]),
    "discord-token": ".".join(["MT" + noise(24), noise(6), noise(38, URLSAFE)]),
    "discord-webhook": "discord.com/api/webhooks/" + noise(19, string.digits) + "/" + noise(68, URLSAFE),
    "telegram-token": noise(10, string.digits) + ":AA" + noise(33, URLSAFE),
    "twilio-key": "SK" + noise(32, HEX),
    "sendgrid-key": ".".join(["SG", noise(22, URLSAFE), noise(43, URLSAFE)]),
    "mailchimp-key": noise(32, HEX) + "-us14",
    "linear-key": "lin_api_" + noise(40),
    "notion-token": "ntn_" + noise(46),
    "postman-key": "PMAK-" + noise(24, HEX) + "-" + noise(34, HEX),
    "anthropic-key": "sk-ant-api03-" + noise(93, URLSAFE) + "AA",
    "openrouter-key": "sk-or-v1-" + noise(64, HEX),
    "openai-key": "sk-proj-" + noise(156, URLSAFE),
    "huggingface-token": "hf_" + noise(34, string.ascii_letters),
    "groq-key": "gsk_" + noise(52),
    "xai-key": "xai-" + noise(80),
    "perplexity-key": "pplx-" + noise(48),
    "replicate-token": "r8_" + noise(37),
    "nvidia-key": "nvapi-" + noise(64, URLSAFE),
    "langsmith-key": "lsv2_pt_" + noise(32, HEX) + "_" + noise(10, HEX),
    "pinecone-key": "pcsk_" + noise(6) + "_" + noise(63),
    "azure-key": noise(52) + "JQQJ99" + noise(26),
    "cloudflare-token": "cfut_" + noise(48),
    "fly-token": "fm2_" + noise(140, BASE64),
    "vercel-token": "vck_" + noise(56),
    "netlify-token": "nfp_" + noise(36),
    "openshift-token": "sha256~" + noise(43, URLSAFE),
    "dynatrace-token": ".".join(["dt0c01", noise(24, UPPER), noise(64, UPPER)]),
    "new-relic-key": "NRAK-" + noise(27, UPPER),
    "prefect-key": "pnu_" + noise(36),
    "artifactory-token": "AKCp" + noise(69),
    "sonar-token": "squ_" + noise(40, HEX),
    "sourcegraph-token": "sgp_" + noise(16, HEX) + "_" + noise(40, HEX),
    "circleci-token": "CCIPAT_" + noise(22) + "_" + noise(40, HEX),
    "plaid-token": "access-sandbox-" + fake_uuid(),
    "flutterwave-key": "FLWSECK_TEST-" + noise(32, HEX) + "-X",
    "easypost-key": "EZAK" + noise(54),
    "shippo-token": "shippo_live_" + noise(40, HEX),
    "duffel-token": "duffel_test_" + noise(43, URLSAFE),
    "teams-webhook": "IncomingWebhook/" + noise(32, HEX) + "/" + fake_uuid(),
    "facebook-token": "EAAM" + noise(180),
    "mailgun-key": "key-" + noise(32, HEX),
    "brevo-key": "xkeysib-" + noise(64, HEX) + "-" + noise(16),
    "resend-key": "re_" + noise(8) + "_4" + noise(23),
    "airtable-token": "pat" + noise(14) + "." + noise(64, HEX),
    "hubspot-token": "pat-na1-" + fake_uuid(),
    "figma-token": "figd_" + noise(40, URLSAFE),
    "dropbox-token": "sl." + noise(136, URLSAFE),
    "typeform-token": "tfp_" + noise(44) + "_" + noise(14),
    "langfuse-key": "sk-lf-" + fake_uuid(),
    "together-key": "tgp_v1_" + noise(43, URLSAFE),
    "cerebras-key": "csk-" + noise(48).lower(),
    "fireworks-key": "fw_3" + noise(23),
    "elevenlabs-key": "sk_" + noise(48, HEX),
    "voyage-key": "pa-" + noise(43, URLSAFE),
    "jina-key": "jina_" + noise(32, HEX) + noise(28, URLSAFE),
    "llamacloud-key": "llx-" + noise(48),
    "tavily-key": "tvly-dev-" + noise(32),
    "firecrawl-key": "fc-" + noise(32, HEX),
    "e2b-key": "e2b_" + noise(40, HEX),
    "browserbase-key": "bb_live_" + noise(27, URLSAFE),
    "apify-token": "apify_api_" + noise(36),
    "logfire-token": "pylf_v1_us_" + noise(44),
    "wandb-key": "wandb_v1_" + noise(27) + "_" + noise(49),
    "posthog-key": "phx_" + noise(47),
    "gemini-key": "AQ." + "Ab8RN6" + noise(44, URLSAFE),
    "yandex-key": "AQVN" + noise(36, URLSAFE),
    "scalingo-token": "tk-us-" + noise(48, URLSAFE),
    "clickhouse-secret": "4b1d" + noise(38),
    "infracost-key": "ico-" + noise(32),
    "defined-networking-key": "dnkey-" + noise(26, UPPER) + "-" + noise(52, UPPER),
    "settlemint-token": "sm_pat_" + noise(16),
    "authress-key": ".".join(["sc_" + noise(20), noise(4), "acc_" + noise(12).lower(), noise(64, BASE64)]),
    "maxmind-key": noise(6) + "_" + noise(29) + "_mmk",
    "harness-token": ".".join(["pat", noise(22, URLSAFE), noise(24, HEX), noise(20)]),
    "octopus-key": "API-" + noise(29, UPPER),
    "clojars-token": "CLOJARS_" + noise(60, HEX),
    "lob-key": "live_" + noise(35, HEX),
    "adobe-secret": "p8e-" + noise(32),
    "frameio-token": "fio-u-" + noise(64, URLSAFE),
    "readme-key": "rdme_" + noise(70).lower(),
    "intra42-secret": "s-s4t2ud-" + noise(64, HEX),
    "mapbox-secret": ".".join(["sk", _jwt_part({"u": "ada", "a": noise(25)}), noise(22, URLSAFE)]),
    "facebook-app-token": noise(15, "123456789") + "|" + noise(27, URLSAFE),
    "twitter-token": "A" * 21 + "N" + noise(30) + "%3D" + noise(50),
}
