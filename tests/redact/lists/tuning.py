"""The lists that detection was tuned on, by kind. Every case must come out right."""

import base64
import json
from urllib.parse import quote, urlencode

from tests.redact.lists.material import b64
from tests.support.fake_secrets import fake_private_key


def secrets(m):
    """Each kind's secret, and the values that hold it."""
    key, word, uid, token = m.text(32), m.password(), m.uuid(), "ghp_" + m.text(36)
    return {
        "header pairs": (key, [
            {"headers": [["accept", "*/*"], ["x-api-key", key]]},
            {"headers": [["Cookie", f"sessionid={key}"]]},
            {"rawHeaders": ["Host", "example.com", "X-Auth-Token", key]},
            {"Parameters": [{"Name": "/prod/db/password", "Value": key}]},
            f"headers=[(b'host', b'a'), (b'x-api-key', b'{key}')]",
            f'xhr.setRequestHeader("X-API-Key", "{key}")',
            f"env:\n  - name: DB_PASSWORD\n    value: {key}\n",
        ]),
        "cookies": (key, [
            {"Set-Cookie": f"sid={key}; Expires=Wed, 21 Oct 2026 07:28:00 GMT; HttpOnly"},
            {"cookie": f"theme=dark; lang=en; shop={key}"},
            {"cookies": {"theme": "dark", "sessionid": key}},
            {"cookies": [{"name": "connect.sid", "value": key, "domain": "example.com"}]},
            f"GET / HTTP/1.1\r\nCookie: theme=dark; session={key}\r\n",
            f"Set-Cookie: id={key}; Expires=Wed, 21 Oct 2026 07:28:00 GMT",
        ]),
        "base64": (word, [
            {"message": {"data": b64({"user": "ada", "password": word}), "messageId": "1"}},
            {"body": b64(urlencode({"user": "ada", "password": word})), "isBase64Encoded": True},
            {"data": {"url": b64(f"postgres://app:{quote(word)}@db/x")}},
            {"kind": "Secret", "data": {"login": b64(word)}},
            f"echo {b64(f'export DB_PASSWORD={word}')} | base64 -d",
            {"raw": base64.encodebytes(f"{'Dear Ada, ' * 20}\npassword: {word}\n".encode()).decode()},
            {"twice": b64({"data": b64({"password": word})})},
            {"data": b64(f"\u00e9t\u00e9 chaud, password={word}")},
            {"data": b64(fake_private_key())},
        ]),
        "percent-encoding": (token, [
            urlencode({"payload": json.dumps({"api_key": token[4:]})}),
            urlencode({"user[email]": "a@example.com", "user[password]": token[4:]}),
            "https://example.com/login?" + urlencode({"next": f"https://example.com/?access_token={token[4:]}"}),
            urlencode({"data": b64({"note": f"use {token}?"})}),
            quote(f"postgres://app:{token[4:]}@db/x"),
        ]),
        "command lines": (word, [
            f"deploy --user ada --password {word} --force",
            f"deploy --client-secret '{word}'",
            f"curl -s -u ada:{word} https://example.com",
            f'curl https://example.com \\\n  --user "ada:{word}"',
            f"mysql -h db -u root -p{word} shop",
            f"docker login -u ada -p {word} example.com",
            f"redis-cli -h cache -a {word} ping",
            ["deploy", "--password", word],
            ["curl", "-u", f"ada:{word}", "https://example.com"],
            ["mysql", "-uroot", f"-p{word}"],
            ["sh", "-c", f"deploy --password {word} --force"],
            f"Command '['deploy', '--password', '{word}']' returned non-zero exit status 1.",
        ]),
        "XML": (word, [
            f"<login><user>ada</user><password>{word}</password></login>",
            f'<wsse:Password Type="PasswordText">{word}</wsse:Password>',
            f"<ApiKey>\n  <![CDATA[{word}]]>\n</ApiKey>",
            f'<add key="ClearTextPassword" value="{word}" />',
        ]),
        "objects": (word, [
            {"password": {"old": word, "new": word}},
            {"password": {"plaintext": word, "temporary": True}},
            {"secret": {"stripe": word}},
            {"credentials": {"user": "ada", "key": word}},
        ]),
        "URLs": (key, [
            f"https://b.s3.example.com/a.pdf?X-Amz-Expires=60&X-Amz-Signature={key}",
            f"https://a.blob.example.com/c?sv=2024-11-04&sig={key}%3D&sp=r",
            f"https://cdn.example.com/a?Expires=1&amp;Signature={key}",
            f"https://{key}@example.com/ada/shop.git",
            f"https://{key}:@api.example.com/v1",
            f"https://maps.example.com/geocode?q=Oslo&key={key}",
        ]),
        "UUIDs": (uid, [
            f"sent Bearer {uid}",
            {"SNYK_TOKEN": uid},
            f"export DEPLOY_TOKEN={uid}",
            {"Authorization": uid},
            f"https://example.com/reset?token={uid}",
            {"auth": {"client_token": uid, "accessor": "a", "policies": ["default"]}},
        ]),
        "names": (key, [
            {"OPENAI_KEY": key}, {"ACME_KEY": key}, {"stripeKey": key}, {"X-RapidAPI-Key": key}, f"MAPS_KEY={key}",
            {"client_token": key}, {"api_keys": {"prod": key}}, {"SecretString": key}, f"My API key is {key}.",
            {"encryption": {"key": key}}, {"role_id": "a", "secret_id": key},
            {"kty": "EC", "d": key}, {"tokens": {"access": key}}, {"Authorization": f"Acme {key}"}, {"AZURE_PAT": key},
        ]),
        "other formats": (word, [
            f"app:{word}@tcp(db:3306)/shop",
            f"jdbc:oracle:thin:ada/{word}@db:1521:shop",
            f'<entry key="db.password">{word}</entry>',
            f'Content-Disposition: form-data; name="password"\r\n\r\n{word}\r\n--b--',
            f"- **Password:** {word}",
            f"<key>Password</key>\n<string>{word}</string>",
            f"get(url, auth=('ada', '{word}'))",
            f'HTTPBasicAuth("ada", "{word}")',
            {"selector": "input[name='password']", "text": word},
            f"- **Password**: {word}",
            {"op": "add", "path": "/user/password", "value": word},
            ["redis-server", "--requirepass", word],
        ]),
        "prose and SQL": (word, [
            f"machine example.com login ada password {word}",
            f"The password for the admin account is {word}",
            f"password: |\n  {word}\n",
            f"CREATE USER ada WITH PASSWORD '{word}';",
            f"CREATE USER ada IDENTIFIED BY '{word}';",
        ]),
    }  # fmt: skip


def honest(m):
    return {
        "counts": [{"api_keys": 2}, {"secrets": 12000}, {"password": 3}, {"access_token": 0.25}, "api_keys: 1200"],
        "plain words": [
            {"forgot_password": "clicked"}, {"subscription_key": "pro_monthly"}, {"password": "changed"},
            {"api_key": "not set"}, {"secrets": ["db-password", "prod/stripe-2", "STRIPE_KEY"]},
            {"required": ["password", "email"]}, ["password1", "password2"], {"token": "Token expired"},
            {"CACHE_KEY": m.hex(32)}, {"SORT_KEY": "created_at"}, {"object_key": m.hex(32)}, {"ClientToken": m.uuid()},
        ],
        "forms": [
            {"password": ["This field is required."]}, {"password": "must be at least 8 characters"},
            {"password": "Password"}, {"password": "Mot de passe"}, {"errors": {"password": "zu kurz"}},
            {"password": {"min_length": 8, "changed_at": "2026-01-01T00:00:00Z", "policy": "strict"}},
            "<label>Password</label><password></password>", "usage: deploy --password PASSWORD --token TOKEN",
            "pass the --password flag", "docker run -p 8080:80 -u 1000:1000 app", "mysql -u root -p shop",
        ],
        "log-probabilities": [
            {"token": "_function1", "logprob": -0.1, "top_logprobs": [{"token": "<|im_end|>", "logprob": -3}]},
            "TokenLogprob(token='(self.x1)', bytes=[40], logprob=-0.5)",
        ],
        "public ids": [
            {"token": "tok_" + m.text(24)}, {"token": "0x" + m.hex(40)}, {"sell_token": "0x" + m.hex(40)},
            {"api_key": "pk_live_" + m.text(24)}, {"token": m.uuid()}, {"cursor": b64({"id": 41, "sort": "name"})},
            f"https://{m.hex(32)}@o1.ingest.sentry.io/42", {"Cookie": f"theme=dark; _ga=GA1.2.{m.digits(10)}"},
            {"Set-Cookie": "lang=en-GB; Expires=Wed, 21 Oct 2026 07:28:00 GMT"},
        ],
        "masked": [
            {"api_key": "****1234"}, {"api_key": "sk-...9xQz"}, {"password": "\u2022" * 8}, {"secret": "[FILTERED]"},
            {"Authorization": "Bearer sk-proj-****abcd"}, "sk-" + "x" * 40,
        ],
        "placeholders": [
            {"Authorization": "Bearer YOUR_API_KEY"}, "curl -H 'Authorization: Bearer <access-token>'",
            {"api_key": "your-api-key-here"}, {"password": "${{ secrets.DB_PASSWORD }}"}, "curl -u ada:$PASSWORD x",
            {"api_key": "os.environ/OPENAI_API_KEY"}, "postgres://user:password@localhost/db",
        ],
        "paths": [
            {"pwd": "C:\\Users\\ada1"}, {"pwd": "~/src/app2"}, "PWD=/srv/app-2 OLDPWD=/srv", {"pwd": "./build/x86_64"},
            {"private_key": "/etc/ssl/private/site.pem"}, {"credentials": "keys/service-account.json"},
        ],
    }  # fmt: skip
