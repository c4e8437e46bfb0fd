from django.core.mail import send_mail
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from .models import Order


@receiver(post_save, sender=Order)
def confirm(sender, instance, created, **kwargs):
    if created:
        transaction.on_commit(
            lambda: send_mail(f"Order {instance.ref}", "Thanks", "shop@example.com", ["ada@example.com"])
        )
