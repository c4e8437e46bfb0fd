"""`@pytest.mark.isplay`: an ordinary test, recorded at the edge of the process and replayed."""
