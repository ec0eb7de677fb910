"""`fogsim check`."""

import fogsim
from fogsim.cli import arguments
from fogsim.cli.arguments import PolicyOption, ScenarioArgument, SeedOption, SetOption
from fogsim.cli.terminal import show_notices


def check_scenario(
    scenario: ScenarioArgument, policy: PolicyOption = None, seed: SeedOption = None, settings: SetOption = None
) -> None:
    """Validate a scenario, and print it with every default, its expected tasks and its offered load."""
    from fogsim.results.collection.stability import UNSTABLE_EXPLANATION
    from fogsim.scenario.loading.resolved import format_scenario_yaml
    from fogsim.topology.channel_load import compute_resource_loads

    resolved_scenario = fogsim.load_scenario(scenario, overrides=arguments.parse_overrides(settings, policy, seed))
    simulation = fogsim.Simulation(resolved_scenario)
    notices = simulation.notices
    print(format_scenario_yaml(resolved_scenario))
    if simulation.model:
        print(f"# Expected tasks: {resolved_scenario.expected_task_count:,.0f}")
        print("# Offered load, were every task sent to a fog:")
        for resource_name, (share, peak) in compute_resource_loads(resolved_scenario, simulation.model.layout).items():
            print(f"#   {share:.3g} of {resource_name}" + (f"; {peak:.3g} at the peak of the profile" if peak else ""))
            if share >= 1 and all(app.on_deadline == "drop" for app in resolved_scenario.apps):
                notices.append(
                    f"the offered load is {share:.3g} of {resource_name}: unless tasks go elsewhere, "
                    "some are dropped at their deadlines"
                )
            elif share >= 1:
                notices.append(
                    f"the offered load is {share:.3g} of {resource_name}: unless tasks go elsewhere or are dropped, "
                    f"the queue is unstable, and {UNSTABLE_EXPLANATION}"
                )
            elif peak and peak >= 1:
                notices.append(
                    f"the offered load peaks at {peak:.3g} of {resource_name}: a backlog grows during the peak"
                )
    for cell in resolved_scenario.cells:
        print(f"# Tasks in '{cell.name}': {cell.slot_count * cell.users:,}, in {cell.slot_count:,} slots")
    show_notices(notices)
