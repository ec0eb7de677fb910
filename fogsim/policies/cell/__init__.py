"""The built-in cell policies, by import path, so that each is imported on first use."""

BUILT_IN = {
    "col": "fogsim.policies.cell.col:Col",
    "col-sorted": "fogsim.policies.cell.col_sorted:ColSorted",
    "predictive": "fogsim.policies.cell.predictive:Predictive",
    "optimal": "fogsim.policies.cell.optimal:Optimal",
    "greedy": "fogsim.policies.cell.baselines:Greedy",
    "all-local": "fogsim.policies.cell.baselines:AllLocal",
    "all-offload": "fogsim.policies.cell.baselines:AllOffload",
    "coin-flip": "fogsim.policies.cell.baselines:CoinFlip",
}
