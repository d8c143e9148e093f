"""What bfloat16 costs in accuracy: the same fits in both precisions, on paired seeds."""

import pandas as pd
from common import report

import cafno_utils as ca
from cafno_utils.study.statistics import ratio_test

CASES = {"burgers": ((128,), 30), "darcy": ((32, 32), 10)}
SEEDS = 3


def main() -> None:
    rows = []
    for problem, (grid, epochs) in CASES.items():
        errors = pd.DataFrame(index=range(SEEDS), columns=["float32", "bfloat16"], dtype=float)
        for seed in range(SEEDS):
            train, val, test = ca.generate(problem, 500, grid, seed).split(0.8, 0.1, 0.1)
            for precision in errors:
                options = {"epochs": epochs, "width": 24, "seed": seed, "precision": precision}
                model = ca.fit(train, val, "standard", progress=False, **options).model
                error = ca.relative_l2(ca.predict(model, test.inputs), test.targets)
                errors.loc[seed, precision] = float(error)
        ratio = "{ratio:.2f} [{low:.2f}, {high:.2f}]".format(
            **ratio_test(errors.bfloat16 / errors.float32)
        )
        size = {"problem": problem, "grid": "×".join(map(str, grid)), "epochs": epochs}
        rows.append(size | errors.mean().to_dict() | {"ratio [95%]": ratio})
    report("precision", {f"Test error, {SEEDS} seeds, 400 samples, width 24": rows})


if __name__ == "__main__":
    main()
