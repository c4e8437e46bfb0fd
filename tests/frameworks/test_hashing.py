import pytest

from pytest_isplay.corpus.generate.hashing import HASHING_ONCE
from pytest_isplay.sandbox.guard import Guard
from pytest_isplay.sandbox.policy import Allow, Policy
from pytest_isplay.sandbox.scope import Scope, Within


def with_argon2():
    hasher = pytest.importorskip("pwdlib.hashers.argon2").Argon2Hasher(time_cost=1, memory_cost=64)
    return hasher.hash, hasher.verify


def with_bcrypt():
    hasher = pytest.importorskip("pwdlib.hashers.bcrypt").BcryptHasher(rounds=4)
    return hasher.hash, hasher.verify


def with_django():
    hasher = pytest.importorskip("django.contrib.auth.hashers").PBKDF2PasswordHasher()
    return lambda password: hasher.encode(password, hasher.salt(), 1), hasher.verify


@pytest.mark.parametrize("library", [with_argon2, with_bcrypt, with_django])
def test_a_later_replay_gets_the_same_hashes_which_still_differ_and_verify(library, tmp_path):
    make, verify = library()

    def replay():
        with Within(Scope(Guard(Policy(Allow()), tmp_path, ""))):
            hashes = [make("right"), make("right")]
            assert (verify("right", hashes[0]), verify("wrong", hashes[0])) == (True, False)
            return hashes

    with HASHING_ONCE:
        first, second = replay(), replay()
        assert make("right") not in first
    assert first == second
    assert first[0] != first[1]
