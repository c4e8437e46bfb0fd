from shop import services
from shop.models import Order, Product

from pytest_isplay import Rejected


class Shop:
    def __init__(self, db):
        pass

    def append(self, event):
        try:
            getattr(services, event["kind"])(**event["payload"])
        except services.OutOfStock:
            raise Rejected("out_of_stock") from None

    def snapshot(self):
        return {"products": list(Product.objects.values()), "orders": list(Order.objects.values())}
