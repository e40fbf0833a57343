from pathlib import Path

from tools.processes import POTLUCK, Hub, Process, wait_for


def test_a_disk_that_really_fills_pauses_the_campaign_and_loses_nothing(place):
    campaign = place.campaign(training={"local_steps": 20}, goal={"rounds": 20})
    (place.folder / "disk").mkdir()
    # The small disk is in the hub's own mount namespace, and goes when the hub does.
    script = f'mount -t tmpfs -o size=8m tmpfs disk && exec "$0" hub {campaign} --dir disk/hub --listen 127.0.0.1:0'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(POTLUCK)]
    place.processes.append(Process(command, place.folder, {"POTLUCK_HOME": "home"}))
    hub = Hub(place.processes[-1])
    volunteer = place.join(hub.link)
    wait_for(lambda: hub.status()["round"] >= 2, "round 2")

    filler = Path(f"/proc/{hub.process.child.pid}/cwd/disk/filler")
    with filler.open("wb", buffering=0) as file:
        assert file.write(bytes(9 << 20)) < 8 << 20
    hub.process.await_output("paused: .*(No space left|disk is full)")
    volunteer.await_output("paused the campaign")
    filler.unlink()
    assert "You did 80 units" in volunteer.finish()
    assert place.trained_hash() in place.run("verify", hub.link)
