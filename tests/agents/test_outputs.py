import random

from pytest_isplay.agents.parts import Outputs
from pytest_isplay.calls.pool import fits_masks

RECORDED = ["a", "b", True, 1, "[REDACTED]", "a[REDACTED]", {"x": "a", "y": 1}, {"x": "[REDACTED]", "y": 1}]
EMITTED = ["a", "b", "ab", True, 1, {"y": 1, "x": "a"}, {"x": "b", "y": 1}]


def test_an_output_claims_the_first_recorded_one_that_fits():
    for seed in range(50):
        rng = random.Random(seed)
        recorded = {head: (rng.choice("pq"), rng.choice(RECORDED)) for head in range(1, 13)}
        outputs = Outputs((head, *output) for head, output in recorded.items())
        for kind, payload in ((rng.choice("pq"), rng.choice(EMITTED)) for _ in range(15)):
            fitting = (head for head, (name, value) in recorded.items() if name == kind and fits_masks(value, payload))
            head = next(fitting, None)
            assert outputs.claim(kind, payload) == head, seed
            recorded.pop(head, None)
