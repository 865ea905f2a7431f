"""How likely is an outbreak, and how large? Simulates a stochastic SIR epidemic many times (Gillespie's method).

Input is a JSON object; whatever it leaves out is taken from `Scenario`. Output is one line of JSON.

    echo '{"r0": 1.8, "vaccinated": 0.2}' | python epidemic.py
"""

import json
import random
import statistics
import sys
from dataclasses import asdict, dataclass


@dataclass
class Scenario:
    r0: float = 2.0  # how many people one case would infect if nobody were immune
    vaccinated: float = 0.0  # the share who are immune from the start
    infectious_days: float = 5.0
    population: int = 500
    trials: int = 100
    seed: int = 1


def simulate(scenario: Scenario, chance: random.Random) -> tuple[int, int, float]:
    """One epidemic from a single case: how many fell ill, the most who were ill at once, and the days it lasted."""
    susceptible = round((scenario.population - 1) * (1 - scenario.vaccinated))
    ill = cases = peak = 1
    days = 0.0
    while ill:
        recovery = ill / scenario.infectious_days
        infection = recovery * scenario.r0 * susceptible / scenario.population
        days += chance.expovariate(infection + recovery)
        if chance.random() * (infection + recovery) < infection:
            susceptible, ill, cases = susceptible - 1, ill + 1, cases + 1
            peak = max(peak, ill)
        else:
            ill -= 1
    return cases, peak, days


def main() -> None:
    scenario = Scenario(**json.load(sys.stdin))
    if not 0 <= scenario.vaccinated <= 1:
        sys.exit(f"vaccinated is a share from 0 to 1, not {scenario.vaccinated}")
    chance = random.Random(scenario.seed)
    epidemics = [simulate(scenario, chance) for _ in range(scenario.trials)]
    outbreaks = [each for each in epidemics if each[0] > scenario.population / 10]
    result = asdict(scenario) | {"outbreak_chance": len(outbreaks) / scenario.trials}
    for column, name in enumerate(("cases", "peak", "days")):
        result[name] = round(statistics.fmean(each[column] for each in outbreaks), 1) if outbreaks else None
    print(json.dumps(result))


if __name__ == "__main__":
    main()
