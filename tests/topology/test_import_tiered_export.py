from builders import has_notice, make_scenario

import fogsim


def test_export_with_tiers_and_no_cloud_imports_its_fogs(working_directory):
    fogs = [
        {"name": "core", "count": 1, "cpu_speed": 2e9},
        {"name": "edge", "count": 2, "cpu_speed": 1e9, "parent": "core"},
    ]
    fogsim.run(make_scenario(fogs=fogs, cloud="none")).export_topology("net.graphml")
    run = fogsim.run(make_scenario(fogs={}, topology={"file": "net.graphml"}))
    speeds = run.nodes.query("kind == 'fog'").set_index("name")["cpu_speed"].to_dict()
    assert speeds == {"core-0": 2e9, "edge-0": 1e9, "edge-1": 1e9}
    assert (run.links["kind"] == "backbone").sum() == 2
    assert not has_notice(run, "parent")
