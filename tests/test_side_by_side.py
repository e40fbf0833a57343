"""The comparison's own arithmetic, and Potluck's run in it. The other frameworks are not installed for this."""

import json

import pytest

from bench.figures import Setting
from bench.peers.job import Line, Stamp
from bench.side_by_side import Outcome, Point, curve_of, side_by_side


def test_the_way_to_a_loss_is_read_at_its_first_crossing():
    outcome = Outcome([Point(0, 0, 0, 4), Point(10, 100, 8, 2), Point(20, 200, 16, 3), Point(30, 300, 24, 1.5)])
    assert outcome.reaching(2.5) == Point(7.5, 75, 6, 2.5)
    assert outcome.reaching(5) == outcome.curve[0]
    assert outcome.reaching(1.4) is None


def test_few_evaluations_find_the_neighbours_around_the_loss():
    stamps = [Stamp(i, i, i, str(i)) for i in range(101)]
    curve = curve_of(stamps, 38.5, lambda name: 100 - int(name))
    assert {0, 61, 62, 100} <= {point.seconds for point in curve}
    assert len(curve) <= 10
    assert len(curve_of(stamps[:1], 38.5, float)) == 1


def test_the_common_loss_is_potlucks_own_and_joining_is_left_out(place):
    setting = Setting(place.folder, place.folder / "text.txt", tiny=True, results=place.folder, seeds=[1])
    # On a quicker line one volunteer can end the first round before the others have joined.
    last = side_by_side(place, setting, 1, 0, ["potluck"], line=Line(1e8, 1e8, 0.2))["potluck"].curve[-1]
    model = max(place.folder.glob("potluck-*/round-*"))
    said = json.loads(place.run("eval", model, "--data", held_out(place), "--json").splitlines()[-1])
    assert last.loss == pytest.approx(said["loss"], abs=2e-3)
    assert last.tokens == 12_288
    assert last.seconds > 0
    assert 0 < last.bytes < 4 * len(place.text)  # less than the data alone


def held_out(place):
    (place.folder / "held.txt").write_text(place.text[len(place.text) * 9 // 10 :], encoding="utf-8")
    return "held.txt"
