import pytest, desk

@pytest.mark.isplay
def test_refund():
    assert desk.answer("It is broken.").startswith("Done")
