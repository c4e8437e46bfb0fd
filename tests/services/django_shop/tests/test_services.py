import pytest
from shop import services


@pytest.mark.django_db
def test_place():
    services.restock("pen", 2, "1.00")
    assert services.place("o-9", "pen", 1).total == 1
