"""A driver's change waits until Prometheus knows of it, and only where there is one."""

import os

from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.metrics import scrapes


def test_it_waits_for_the_scrape_that_tells_of_the_hold(tmp_path, monkeypatch):
    folder, coming = Folder(tmp_path), [[], ["stop"], ["driver", "stop"], []]
    scrapes.note(folder, [])
    monkeypatch.setattr(scrapes.time, "sleep", lambda _: scrapes.note(folder, coming.pop(0)))

    scrapes.await_told(folder, "driver")

    assert coming == [[]]


def test_it_does_not_wait_where_nothing_scrapes_any_more(tmp_path, monkeypatch):
    folder, waits = Folder(tmp_path), []
    monkeypatch.setattr(scrapes.time, "sleep", waits.append)

    scrapes.await_told(folder, "driver")
    scrapes.note(folder, [])
    os.utime(tmp_path / scrapes.SCRAPED.name, (0, 0))
    scrapes.await_told(folder, "driver")

    assert waits == []
