"""A small service with many fixtures, and the edits that a review is for."""

from pytest_isplay.project.expected import expected_text
from tests.support.harness import line

SHOP = """
class Shop:
    def __init__(self):
        self.orders = []

    def append(self, observation):
        payload = observation["payload"]
        if observation["kind"] == "order.placed":
            self.orders.append({"id": payload["id"], "total": payload["cents"]})
        elif observation["kind"] == "coupon.used":
            self.orders[-1]["total"] -= payload["cents"]

    def snapshot(self):
        return {"orders": self.orders}
"""
BUGGY = "fixtures/order_002.expected.json"


def shop(box, size, settings=""):
    """Blessed. Only the third timeline uses a coupon."""
    box.write({"isplay.toml": f'evaluator = "shop:Shop"\n{settings}', "shop.py": SHOP})
    for number in range(size):
        placed = [line("order.placed", id=f"o-{number}-{n}", cents=1000 + 10 * n) for n in range(1 + number % 2)]
        timeline = placed + [line("coupon.used", cents=100)] * (number == 2)
        state = {"orders": [{"id": each["payload"]["id"], "total": each["payload"]["cents"]} for each in placed]}
        state["orders"][0]["total"] -= 100 * (number == 2)
        output = {"format": 1, "observations": len(timeline), "state": state, "outputs": [], "violations": []}
        name = f"fixtures/order_{number:03}"
        box.write({f"{name}.jsonl": timeline, f"{name}.expected.json": expected_text(output)})
    return box


def expected_files(size):
    return [f"fixtures/order_{number:03}.expected.json" for number in range(size)]


def add_currency(box, value='"EUR"'):
    return box.edit("shop.py", '"total": payload["cents"]}', f'"total": payload["cents"], "currency": {value}}}')


def add_bug(box):
    return box.edit("shop.py", '-= payload["cents"]', '-= payload["cents"] - 1')
