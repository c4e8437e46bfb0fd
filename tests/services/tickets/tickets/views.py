import json
from datetime import timedelta

import requests
from django import forms
from django.contrib.auth.decorators import login_required
from django.http import JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from tickets.models import Order, Payment


class OrderForm(forms.Form):
    seats = forms.IntegerField(min_value=1, max_value=10)


def shown(order, status=200):
    return JsonResponse({"id": order.id, "seats": order.seats, "status": order.status}, status=status)


@login_required
def place(request):
    if not (form := OrderForm(json.loads(request.body or "{}"))).is_valid():
        return JsonResponse(form.errors, status=400)
    return shown(Order.objects.create(user=request.user, **form.cleaned_data), 201)


@login_required
def show(request, id):
    return shown(get_object_or_404(Order, id=id, user=request.user))


@login_required
def pay(request, id):
    order = get_object_or_404(Order, id=id, user=request.user)
    if order.status == "expired" or order.status == "paid":
        return shown(order, 409)
    try:
        reply = requests.post("https://pay.invalid/v1/charges", json={"cents": 2500 * order.seats}, timeout=5)
        reply.raise_for_status()
        Payment.objects.create(order=order, charge=reply.json()["id"])
    except requests.HTTPError:
        return shown(order, 402)
    except requests.RequestException:
        return shown(order, 503)
    order.status = "paid"
    order.save()
    return shown(order)


def expire_unpaid():
    return Order.objects.filter(status="held", created__lt=timezone.now() - timedelta(minutes=15)).update(
        status="expired"
    )
