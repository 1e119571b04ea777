"""A scheduler that goes away and comes back, on loopback."""

import time

import pytest

distributed = pytest.importorskip("distributed")


def test_an_address_works_again_once_its_scheduler_is_back(monkeypatch):
    from likewise.backends.dask import cluster

    def scheduler(port):
        options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        return distributed.LocalCluster(n_workers=0, scheduler_port=port, **options)

    monkeypatch.setattr(cluster, "_clients", {})
    with scheduler(0) as first:
        address = first.scheduler_address
        lost = cluster._connect(address)
        assert cluster._connect(address) is lost
        lost._timeout = 0.1  # for which it tries to reconnect
    deadline = time.monotonic() + 30
    while lost.status != "closed":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    with scheduler(int(address.rpartition(":")[2])), cluster._connect(address) as client:
        assert client.status == "running"
        assert client.scheduler_info()["address"] == address
