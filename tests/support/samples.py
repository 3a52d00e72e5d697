"""Generated answers, as the API and files take them."""

from typing import Any

from models.simulation import Population, Simulation


def responses(count: int, seed: int = 0, **population: Any) -> list[dict[str, Any]]:
    sizes = {"learners": 30, "items": 40, "skills": 4, **population}
    simulation = Simulation(Population(**sizes), seed)
    log = simulation.answers(count)
    return [
        {
            "id": f"a{seed}-{place}",
            "learner": f"l{learner}",
            "item": f"i{item}",
            "correct": bool(score),
            "skills": [f"s{simulation.skill_of[item]}"],
        }
        for place, (learner, item, score, _) in enumerate(zip(*log.columns(), strict=True))
    ]


def as_csv(answers: list[dict[str, Any]]) -> str:
    rows = (f"{a['learner']},{a['item']},{a['correct']:d},{a['skills'][0]}\n" for a in answers)
    return "learner,item,correct,skills\n" + "".join(rows)
