"""Policies for the fog network."""

BUILT_IN = {
    "hfco": "fogsim.policies.fog.hfco:Hfco",
    "priced": "fogsim.policies.fog.priced:Priced",
    "fran": "fogsim.policies.fog.fran:Fran",
    "cog": "fogsim.policies.fog.cog:Cog",
    "fsync": "fogsim.policies.fog.fsync:Fsync",
    "nearest": "fogsim.policies.fog.plain:Nearest",
    "random": "fogsim.policies.fog.plain:Random",
    "probabilistic": "fogsim.policies.fog.plain:Probabilistic",
    "round-robin": "fogsim.policies.fog.plain:RoundRobin",
    "least-loaded": "fogsim.policies.fog.plain:LeastLoaded",
    "earliest-start": "fogsim.policies.fog.plain:EarliestStart",
    "energy-aware": "fogsim.policies.fog.energy_aware:EnergyAware",
    "split": "fogsim.policies.fog.split:SplitPolicy",
    "bandit": "fogsim.policies.fog.bandit:Bandit",
    "cloud-only": "fogsim.policies.fog.plain:CloudOnly",
    "local-only": "fogsim.policies.fog.plain:LocalOnly",
    "clairvoyant": "fogsim.policies.fog.clairvoyant:Clairvoyant",
    "exact": "fogsim.policies.fog.exact:Exact",
}
