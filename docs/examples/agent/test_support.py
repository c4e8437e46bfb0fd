import pytest
import support


@pytest.mark.isplay
def test_refund():
    assert "refunded" in support.answer("Order A-17 arrived broken.")
