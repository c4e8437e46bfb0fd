"""The requests of tests/services/tickets/fixtures, as a user of syrupy and Django's client would send them."""

import re
from datetime import timedelta
from unittest import mock

import pytest
import requests
import time_machine
from django.core import mail
from django.test import Client
from django.utils import timezone
from tickets.views import expire_unpaid

pytestmark = pytest.mark.django_db
PASSWORD = "-".join(["seven", "green", "bottles"])


class Visitor:
    def __init__(self, seen):
        self.client, self.seen = Client(), seen

    def send(self, method, path, *args, **kwargs):
        response = getattr(self.client, method)(path, *args, **kwargs)
        is_json = response.get("Content-Type") == "application/json"
        self.seen.append((response.status_code, response.json() if is_json else response.get("Location")))
        return response

    def join(self, name):
        email = f"{name}@example.com"
        self.send("post", "/accounts/signup/", {"email": email, "password1": PASSWORD})
        self.send("post", re.search(r"/accounts/confirm-email/\S+", mail.outbox[-1].body)[0])
        self.send("post", "/accounts/login/", {"login": email, "password": PASSWORD})
        return self

    def order(self, seats):
        return self.send("post", "/orders/", {"seats": seats}, content_type="application/json")

    def pay(self, order, status=200):
        reply = requests.Response()
        reply.status_code, reply._content = status, b'{"id": "charge-1"}'
        with mock.patch("requests.adapters.HTTPAdapter.send", return_value=reply):
            return self.send("post", f"/orders/{order.json()['id']}/pay/")


@pytest.fixture
def seen():
    return []


@pytest.fixture
def ada(seen):
    from django.core.cache import cache

    cache.clear()  # Or allauth would limit the rate of her mail.
    return Visitor(seen).join("ada")


def test_declined(ada, seen, snapshot):
    ada.pay(ada.order(1), 402)
    assert seen == snapshot


def test_expired(ada, seen, snapshot):
    order = ada.order(1)
    for minutes in (14, 16):
        with time_machine.travel(timezone.now() + timedelta(minutes=minutes)):
            seen.append(expire_unpaid())
    ada.pay(order)
    assert seen == snapshot


def test_not_yours(ada, seen, snapshot):
    bob = Visitor(seen).join("bob")
    path = f"/orders/{ada.order(3).json()['id']}/"
    bob.send("get", path)
    Visitor(seen).send("get", path)
    assert seen == snapshot


def test_paid(ada, seen, snapshot):
    ada.pay(ada.order(2))
    assert seen == snapshot


def test_wrong_password(ada, seen, snapshot):
    eve = Visitor(seen)
    eve.send("post", "/accounts/login/", {"login": "ada@example.com", "password": PASSWORD[::-1]})
    eve.order(1)
    assert seen == snapshot
