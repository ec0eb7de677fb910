"""`fogsim list`."""

import inspect

from fogsim.cli.terminal import print_message, show_table


def list_scenarios_and_policies() -> None:
    """List the shipped scenarios, and the policies with their parameters."""
    from fogsim.policies import registry
    from fogsim.scenario.loading.shipped import list_shipped_scenarios

    titles = [
        (name, path.read_text("utf-8").partition("\n")[0].lstrip("# "))
        for name, path in list_shipped_scenarios().items()
    ]
    show_table(("Scenario", "Description"), titles)
    print()
    rows = []
    for name in registry.list_registered_policies():
        try:
            policy = registry.find_policy(name)[1]
        except ValueError as error:
            print_message(f"note: {name}: {error}")
            continue
        parameters = ", ".join(f"{key}={value}" for key, value in registry.get_default_parameters(policy).items())
        rows.append(
            (name, registry.get_policy_kind(policy), (inspect.getdoc(policy) or "").partition("\n")[0], parameters)
        )
    show_table(("Policy", "Kind", "Description", "Parameters"), rows)
