"""Ordinary tests can replay a timeline too, and go on from where it ends."""


def test_a_late_alert_does_not_undo_a_payment(isplay_replay):
    world = isplay_replay("fixtures/happy_path.jsonl")
    step = world.append({"kind": "fraud.alert", "payload": {"claim": "c-1", "reason": "tip-off"}})

    assert step.effects == []
    assert world.facts("paid") == [{"claim": "c-1", "cents": 18000}]


def test_a_new_claim_is_looked_up(isplay_replay, isplay_snapshot):
    claim = {"claim": "c-7", "policy": "p-1", "reference": "K-2200", "filed": "2026-04-01"}

    assert isplay_replay([{"kind": "claim.filed", "payload": claim}]) == isplay_snapshot
