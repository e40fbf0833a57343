"""The model does not depend on who came or left."""

import json
import random
import time

import pytest

from tools.processes import wait_for


@pytest.mark.parametrize("volunteers", [1, 4])
def test_any_number_of_volunteers_gives_the_weights_of_train(place, volunteers):
    hub = place.hub(place.campaign(goal={"rounds": 12}))
    crowd = [place.join(hub.link, f"v{i}", "--out", f"model-{i}") for i in range(volunteers)]
    expected = place.trained_hash()
    for i, volunteer in enumerate(crowd):
        volunteer.finish()
        assert place.provenance(f"model-{i}")["weights_hash"] == expected
    status = json.loads(place.run("status", hub.link, "--json"))
    assert (status["state"], status["round"], status["tokens"]) == ("finished", 12, 12 * 4 * 4 * 4 * 16)
    assert status["weights_hash"] == expected
    assert status["loss"] == place.provenance("alone")["loss"]
    verified = place.run("verify", hub.link)
    assert "12 rounds from their contributions, starting at the initial weights" in verified
    assert expected in verified
    place.run("export", hub.link, "--out", "exported")
    files = [(place.folder / model / "model.safetensors").read_bytes() for model in ("alone", "exported", "model-0")]
    assert files[0] == files[1] == files[2]


@pytest.mark.parametrize(("seed", "rule"), [(1, "local"), (2, "sync")])
def test_sigkills_at_random_moments_change_nothing(place, seed, rule):
    chance = random.Random(seed)
    policy = {"checkpoint_every": 7, "keep_checkpoints": 2, "evaluate_every": 0}
    campaign = place.campaign(training={"rule": rule, "local_steps": 10}, goal={"rounds": 60}, policy=policy)
    hub = place.hub(campaign)
    crowd = [place.join(hub.link, f"v{i}") for i in range(3)]
    victims = ["hub", "hub", 0, 1, 2] * 2
    chance.shuffle(victims)
    for victim, moment in zip(victims, sorted(chance.sample(range(1, 45), len(victims))), strict=True):
        wait_for(lambda hub=hub, moment=moment: hub.status()["round"] >= moment, "the next moment")
        time.sleep(chance.uniform(0, 0.05))
        if victim == "hub":
            before = hub.status()
            assert before["state"] == "running"
            hub.process.stop()
            hub = place.hub(campaign, port=hub.port)
            assert hub.status()["round"] >= before["round"]
        else:
            crowd[victim].stop()
            crowd[victim] = place.join(hub.link, f"v{victim}")
    for volunteer in crowd:
        volunteer.finish()
    expected = place.trained_hash()
    assert hub.status()["weights_hash"] == expected
    assert sum(each["units"] for each in hub.status()["contributors"]) == 60 * 4
    verified = place.run("verify", hub.link)
    assert "the oldest checkpoint kept" in verified
    assert expected in verified


def test_the_seed_changes_the_weights(place):
    place.campaign()
    first = place.trained_hash()
    place.campaign(training={"seed": 1})
    assert place.trained_hash() != first
