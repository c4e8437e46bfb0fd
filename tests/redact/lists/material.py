"""The random parts of the lists' cases."""

import base64
import json
import random
import string
import uuid

from tests.support.fake_secrets import ALNUM, BASE64, HEX, URLSAFE


class Material:
    def __init__(self, seed):
        self._random = random.Random(seed)

    def text(self, length, alphabet=ALNUM):
        return "".join(self._random.choices(alphabet, k=length))

    def hex(self, length):
        return self.text(length, HEX)

    def digits(self, length):
        return self.text(1, "123456789") + self.text(length - 1, string.digits)

    def urlsafe(self, length):
        return self.text(length, URLSAFE)

    def base64(self, length):
        return self.text(length, BASE64)

    def uuid(self):
        return str(uuid.UUID(self.hex(32), version=4))

    def password(self):
        """As a person might choose one."""
        word = self._random.choice(["Winter", "tr0ub4dor", "Blue", "s3cr3t", "Maple", "hunter", "Qw3rty", "corgi"])
        return word + self.digits(4) + self._random.choice(["!", "#x", "", "_z9", "$", "*Ab"])


def b64(value):
    return base64.b64encode((value if isinstance(value, str) else json.dumps(value)).encode()).decode()
