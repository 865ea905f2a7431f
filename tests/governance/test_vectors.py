"""Results that LiquidFeedback Core and the Condorcet library computed, and published elections."""

import json
from itertools import combinations

from governance import schulze
from node import ballots


def test_liquid_feedback(vectors):
    cases = [json.loads(line) for line in (vectors / "governance/liquid.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        count = ballots.read(json.dumps(case["input"]).encode()).counted()
        assert {key: getattr(count, key) for key in case["expected"]} == case["expected"], case["name"]


def test_schulze_keeps_every_tied_winner(vectors):
    cases = json.loads((vectors / "governance/schulze.json").read_text())
    assert cases
    for case in cases:
        weights, ranks = zip(*case["ballots"], strict=True)
        table = schulze.pairwise(len(case["options"]), ([-rank for rank in each] for each in ranks), weights)
        contest = schulze.Contest([row[1:] for row in table[1:]])
        assert contest.unbeaten(contest.options) == case["winners_winning_votes"], case["name"]

        tiers = [
            [ord(letter) - ord("A") for letter in tier[::2]]
            for tier in case["ranking_winning_votes"].split(">")
        ]
        for higher, lower in combinations(tiers, 2):
            assert not any(contest.beats(low, high) for high in higher for low in lower), case["name"]


def test_the_same_elections_as_preflib_and_as_csv(vectors):
    for case in json.loads((vectors / "governance/schulze.json").read_text()):
        options = case["options"]
        preflib = [f"# ALTERNATIVE NAME {number}: {name}" for number, name in enumerate(options)]
        sheet = [";".join(["Count", *options])]
        for weight, ranks in case["ballots"]:
            levels = sorted(set(ranks) - {99})
            groups = (",".join(str(n) for n, rank in enumerate(ranks) if rank == level) for level in levels)
            preflib.append(f"{weight}: " + ",".join(f"{{{group}}}" for group in groups))
            sheet.append(
                ";".join([str(weight), *("" if r == 99 else str(levels.index(r) + 1) for r in ranks)])
            )
        for lines in (preflib, sheet):
            count = ballots.read("\n".join(lines).encode()).counted()
            winners = sorted(map(options.index, [count.winner, *count.why.tied]))
            assert winners == case["winners_winning_votes"], case["name"]
