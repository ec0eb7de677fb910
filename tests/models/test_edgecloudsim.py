import pytest

import fogsim


def test_scenario_matches_rates_of_its_settings():
    # Tasks per second of a device, from each app's usage, active share and interarrival time.
    rates = [0.3 * 45 / 60 / 5, 0.2 * 10 / 30 / 30, 0.2 * 60 / 120 / 60, 0.3 * 15 / 60 / 7]
    cloud_rate = sum(rate * share for rate, share in zip(rates, [0.2, 0.2, 0.4, 0.15], strict=True))
    run = fogsim.run("edgecloudsim", overrides={"duration": "5 min", "warmup": "0 s"})
    assert run.metrics["tasks"] == pytest.approx(200 * 300 * sum(rates), rel=0.1)
    assert run.metrics["cloud_share"] == pytest.approx(cloud_rate / sum(rates), abs=0.025)
    done = run.tasks[run.tasks["status"] == "done"]
    assert (done["started"] == done["arrived"]).all()
    assert done.groupby("tier", observed=True)["cpu_granted"].max().to_dict() == pytest.approx(
        {"fog": 1e9, "cloud": 1e10}
    )
    assert not run.notices
