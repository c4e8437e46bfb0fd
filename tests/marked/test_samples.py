def test_the_sample_output_is_that_of_the_nearest_recorded_call(desk):
    test = """
        import pytest, desk

        @pytest.mark.isplay
        def test_refund():
            for text in ("Hello", "Hello again, from far away"):
                desk.answer(text)
    """
    desk.box.write({"test_desk.py": test})
    desk.record()
    desk.edit("test_desk.py", "far away", "further away")
    desk.box.pytest(exits=1, says="as reply 2", never_says="as reply 1")
