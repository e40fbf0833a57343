"""`potluck plan`, against HiGHS and against plans that are carried out slice by slice."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tools.plan_optimum import (
    MEGABIT,
    SHAPES,
    Crowd,
    Peer,
    carry_out,
    least_round,
    least_seconds,
    plan_of,
    random_crowd,
    round_seconds,
    senders_in,
    with_hard_choice,
)

FAST, SLOW = Peer(1, 1000, 1000), Peer(1, 200, 200)
HUB = Peer(0, 10_000, 10_000, may_aggregate=False)
SCHEMES = ("adaptive", "all-reduce", "parameter-server")


def helper(rate):
    return Peer(0, rate, rate, receives=False)


def slices_of(plan):
    counts = [0] * len(plan["peers"])
    for group in plan["groups"]:
        for share in group["shares"]:
            counts[share["peer"]] += share["end"] - share["first"]
    return counts


def checked_plan(place, crowd, scheme="adaptive"):
    """It can be carried out, and costs each peer what it says."""
    plan = plan_of(place, crowd, scheme)
    members = []
    for group in plan["groups"]:
        shares = group["shares"]
        assert set() < set(group["senders"]) <= crowd.able
        assert [share["first"] for share in shares] + [crowd.slices] == [0] + [share["end"] for share in shares]
        assert sum(share["fraction"] for share in shares) == pytest.approx(1)
        assert all(share["fraction"] >= 0 and crowd.peers[share["peer"]].may_aggregate for share in shares)
        members += set(group["senders"]) | {share["peer"] for share in shares}
    assert len(members) == len(set(members))
    busy = []
    for peer, said, (sent, taken) in zip(crowd.peers, plan["peers"], carry_out(crowd, plan), strict=True):
        assert (said["sent_bytes"], said["taken_bytes"]) == pytest.approx((sent, taken), abs=1e-3)
        busy.append(max(sent / peer.up, taken / peer.down) / MEGABIT)
    assert plan["sliced_seconds"] == pytest.approx(max(busy))
    return plan


@pytest.mark.parametrize("shape", SHAPES)
def test_fractions_and_whole_slices_are_the_optimum(place, shape):
    for seed, (count, slices) in enumerate([(2, 98), (3, 7), (5, 1), (8, 1), (24, 98), (24, 98), (60, 13), (200, 98)]):
        crowd = replace(random_crowd(shape, count, seed), slices=slices)
        plan = checked_plan(place, crowd)
        assert senders_in(plan) == crowd.able
        assert plan["seconds"] == pytest.approx(least_seconds(crowd, crowd.able), rel=1e-3), seed
        assert plan["sliced_seconds"] == pytest.approx(least_seconds(crowd, crowd.able, whole=True), rel=1e-3), seed
        assert all(plan["sliced_seconds"] <= 1.001 * other["sliced_seconds"] for other in plan["others"].values())


@pytest.mark.parametrize("shape", SHAPES)
def test_those_who_compute_make_the_shortest_round(place, shape):
    for seed, count in enumerate([4, 7, 10, 12, 16, 16]):
        crowd = with_hard_choice(random_crowd(shape, count, seed), seed)
        plan = checked_plan(place, crowd)
        senders = senders_in(plan)
        seconds = round_seconds(crowd, senders, least_seconds(crowd, senders))
        assert round_seconds(crowd, senders, plan["seconds"]) == pytest.approx(seconds, rel=1e-3), seed
        assert seconds == pytest.approx(least_round(crowd), rel=1e-3), seed
        for another in crowd.able - senders:
            assert least_seconds(crowd, senders | {another}) > seconds, (seed, another)


@pytest.mark.parametrize("shape", ["unreachable", "campaign"])
def test_a_crowd_too_large_to_search_is_chosen_from_as_well(place, shape):
    crowd = with_hard_choice(random_crowd(shape, 210, 1), 1)
    plan = checked_plan(place, crowd)
    assert senders_in(plan) < crowd.able
    seconds = round_seconds(crowd, senders_in(plan), plan["seconds"])
    assert seconds == pytest.approx(least_round(crowd, within=1.02 * seconds), rel=0.01)


@pytest.mark.parametrize(
    ("peers", "kind", "slices"),
    [
        ([FAST] * 7, "all-reduce", [14] * 7),
        ([SLOW] * 7 + [helper(10_000)], "parameter-server", [0] * 7 + [98]),
        ([SLOW] * 7 + [helper(200)] * 7, "byteps", [0] * 7 + [14] * 7),
        ([FAST] * 7 + [SLOW] * 16, "mixture", [14] * 7 + [0] * 16),
    ],
)
def test_the_crowd_decides_the_kind_of_plan(place, peers, kind, slices):
    plan = checked_plan(place, Crowd(peers))
    assert (plan["kind"], slices_of(plan)) == (kind, slices)


def test_a_mixed_crowd_nearly_doubles_the_speed_of_all_reduce(place):
    plan = plan_of(place, Crowd([FAST] * 8 + [SLOW] * 16))
    assert plan["others"]["all-reduce"]["seconds"] / plan["seconds"] == pytest.approx(2 * 23 / 24)


def test_slack_is_spread_and_those_who_set_the_time_are_spared(place):
    senders = [Peer(1, 5, 1000, receives=False)] * 4
    plan = checked_plan(place, Crowd([*senders, helper(100), helper(300), HUB], slices=100))
    assert slices_of(plan) == [0, 0, 0, 0, 25, 75, 0]


def test_a_header_on_each_contribution_does_not_load_the_slowest_uplink(place):
    crowd = Crowd([Peer(1, 5, 1000, receives=False), helper(1000), HUB], contribution_bytes=100_000_200)
    assert slices_of(plan_of(place, crowd)) == [0, 98, 0]


def test_the_baselines_give_leftovers_and_the_server_to_the_best_links(place):
    crowd = Crowd([SLOW, FAST, SLOW, replace(FAST, may_aggregate=False), FAST, helper(5000)], slices=10)
    assert slices_of(checked_plan(place, crowd, "all-reduce")) == [2, 3, 2, 0, 3, 0]
    assert slices_of(checked_plan(place, crowd, "parameter-server")) == [0, 0, 0, 0, 0, 10]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_turns_away_only_one_whose_upload_would_hold_up_the_round(place, scheme):
    crowd = Crowd([Peer(100, 1000, 1000)] * 3 + [Peer(0.01, 1000, 1000), Peer(50, 1, 1000)], samples=3000)
    plan = checked_plan(place, crowd, scheme)
    assert [peer["computes"] for peer in plan["peers"]] == ["yes"] * 4 + ["slow-uplink"]


def test_all_reduce_falls_to_helpers_where_no_sender_may_aggregate(place):
    crowd = Crowd([replace(SLOW, may_aggregate=False)] * 3 + [helper(100), helper(1000)])
    assert slices_of(checked_plan(place, crowd, "all-reduce")) == [0, 0, 0, 49, 49]


@pytest.mark.parametrize("shape", SHAPES)
def test_plans_in_groups_cost_what_they_say(place, shape):
    for seed, (group_size, slices) in enumerate([(2, 98), (3, 1), (5, 7), (7, 98)]):
        crowd = replace(random_crowd(shape, 60, seed), group_size=group_size, slices=slices)
        plans = {scheme: checked_plan(place, crowd, scheme) for scheme in SCHEMES}
        assert all(senders_in(plan) == crowd.able for plan in plans.values())
        assert len(plans["adaptive"]["groups"]) > len(plans["parameter-server"]["groups"]) == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_groups_of_a_large_crowd_lose_little(place, shape):
    crowd = replace(random_crowd(shape, 400, 1), group_size=32, slices=10_000)
    plan = plan_of(place, crowd)
    assert plan["hops"] == 2
    assert max(len(group["senders"]) for group in plan["groups"]) <= 32
    assert plan["sliced_seconds"] == pytest.approx(plan["seconds"], rel=0.02)
    assert plan["seconds"] <= 1.1 * least_seconds(crowd, crowd.able)


def test_few_aggregators_make_larger_groups_sized_by_their_links(place):
    senders = [Peer(1, 100, 100, may_aggregate=False, receives=False)] * 120
    plan = checked_plan(place, Crowd([*senders, helper(3000), helper(1000), HUB], group_size=32))
    assert [len(group["senders"]) for group in plan["groups"]] == [90, 30]


def test_aggregators_too_weak_for_a_group_do_not_get_one(place):
    senders = [Peer(1, 100, 100, may_aggregate=False)] * 100
    plan = checked_plan(place, Crowd([*senders, helper(10_000), *[helper(20)] * 3], group_size=32))
    assert (plan["hops"], slices_of(plan)[100:]) == (1, [98, 0, 0, 0])


def test_the_largest_crowd_is_planned_and_summarised(place):
    rows = "".join(f"{1 + i % 97},{20 + i % 89},{100 + i % 83}\n" for i in range(100_000))
    (place.folder / "peers.csv").write_text("speed,up,down\n" + rows)
    said = place.run("plan", "peers.csv")
    assert "of 100,000 peers, 100,000 compute" in said
    assert re.search(r"hops +4, from [\d,]+ groups", said)
    assert len(said.splitlines()) < 30
    (place.folder / "peers.csv").write_text("speed,up,down\n" + rows + "1,1,1\n")
    assert "peers.csv:100002: a plan is for at most 100,000 peers" in place.refusal(2, "plan", "peers.csv")


def test_the_report_says_what_limits_a_round_and_who_is_left_out(place):
    (place.folder / "peers.csv").write_text(
        "name,speed,up,down\nlab,900,1000,1000\nAda\x1b[2J,300,100,500\nDana,40,8,500\nrelay,0,1000,1000\n"
    )
    said = place.run("plan", "peers.csv", "--parameters", 25_000_000, "--samples", 9000)
    assert "\x1b" not in said
    assert "of 4 peers, 2 compute" in said
    assert re.search(r"averaging +8 s\n +computing +7.5 s for 9,000 samples", said)
    assert re.search(r"limit +the uplink of Ada.*, even with nothing to aggregate", said)
    assert "relay: cannot compute" in said
    assert "Dana: one upload would take longer than a round" in said
    assert re.search(r"all-reduce +10 s a round, 1.25 times as long", said)
    assert re.search(r"Dana +no +- +0 B +100 MB +1.6 s", said)


@pytest.mark.parametrize(
    "text",
    [
        "name,speed,up,down,reachable\nA,2.5,20,1500,yes\nB,0,1000,1000,no\n",
        "Our crowd\n\nPeer;Speed (samples/s);Upload;Download;Trusted?\r\nA;2,5;20;1.500;Y\r\nB;0;1.000;1.000;N\r\n",
        "down_gbps\tUp (MB/s)\tname\tspeed\treachable\n1.5\t2.5\tA\t2.5\tTRUE\n1\t125\tB\t0\tFALSE\n",
        'name,speed,up,down,trusted\nA,2.5,20 Mbps,"1,500 Mbit/s",1\nB,0,1 Gbit/s,125MB/s,0\n',
    ],
)
def test_a_file_is_read_as_people_write_it(place, text):
    (place.folder / "peers.csv").write_bytes(text.encode("utf-16"))
    output = place.run("plan", "peers.csv", "--json")
    peers = json.loads(output.splitlines()[-1])["peers"]
    assert [[peer[key] for key in ("name", "speed", "up", "down", "may_aggregate", "receives")] for peer in peers] == [
        ["A", 2.5, 20 * MEGABIT, 1500 * MEGABIT, True, True],
        ["B", 0, 1000 * MEGABIT, 1000 * MEGABIT, False, False],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,speed,up\nA,1,2\n", "has no column `down`"),
        ("A,1,2,3\nB,1,2,3\n", "has no column `speed`. Its first row should be like"),
        ("speed,up,upload,down\n1,2,3,4\n", "two columns for `up`"),
        ("speed,up (mb/s),down\n1,2,3\n", 'the unit in the heading "up (mb/s)" is not clear'),
        ("name,speed,up,down\n", "has no peers"),
        ("speed,up,down\n1,2,3\n1,0,3\n", 'peers.csv:3: `up` is "0"'),
        ("speed,up,down\n1,2,fast\n", 'peers.csv:2: `down` is "fast"'),
        ("speed,up,down\n-1,2,3\n", 'peers.csv:2: `speed` is "-1"'),
        ("speed,up,down\n1,1.500,3\n", "may have decimals or a thousands separator"),
        ("speed,up,down,reachable\n1,2,3,maybe\n", 'peers.csv:2: `reachable` is "maybe". Write yes or no'),
        ("name,speed,up,down\nA,1,2,3\nB,1,2,3\nTotal,2,4,6\n", 'peers.csv:4: `name` is "Total". If that row adds up'),
        ("speed,up,down\n0,2,3\n", "no peer has a speed above 0"),
        ("speed,up,down,trusted\n1,2,3,no\n", "No peer may aggregate"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(place, text, message):
    (place.folder / "peers.csv").write_text(text)
    assert message in place.refusal(2, "plan", "peers.csv")


def test_a_misspelt_column_is_pointed_out(place):
    (place.folder / "peers.csv").write_text("speed,up,down,reachabel\n1,2,3,no\n")
    assert 'left out unknown columns: "reachabel"' in place.run("plan", "peers.csv")


@contextmanager
def hub_that_answers(status, text):
    campaign = "/c/" + "ab" * 32

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == campaign + "/v1/plan" else 500)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{campaign}"
        finally:
            server.shutdown()


def test_a_campaign_is_planned_from_its_link(place):
    peer = {"name": "Ada", "speed": 1, "up": 1000, "down": 1000, "may_aggregate": True, "receives": True}
    served = {"contribution_bytes": 500, "result_bytes": 1000, "slices": 4, "samples": 0, "group_size": 8}
    with hub_that_answers(200, json.dumps(served | {"peers": [peer] * 4})) as link:
        plan = json.loads(place.run("plan", link, "--json"))
        assert (plan["kind"], plan["seconds"]) == ("all-reduce", pytest.approx(1.125))
        assert json.loads(place.run("plan", link, "--json", "--group-size", 2))["hops"] == 2
    with hub_that_answers(200, json.dumps(served | {"peers": [peer | {"up": 0}]})) as link:
        assert "up is out of range" in place.refusal(1, "plan", link)
    with hub_that_answers(404, "The campaign has no peer links.\n") as link:
        assert "has no plan. The campaign has no peer links." in place.refusal(1, "plan", link)
