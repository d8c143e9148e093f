"""What is computed before training: selection and λ, at the usual size and at ten times it."""

from functools import partial

from common import REFERENCE, race, report, training_step

import cafno_utils as ca

WRITE_UP_STEPS = 2000  # 50 epochs of 800 samples, in batches of 20


def as_written(train: ca.Pairs) -> ca.ModeSet:
    return ca.select(ca.analyze(train, standardize=False), "score")


def recommended(train: ca.Pairs, held_out: ca.Pairs | None) -> None:
    spectrum = ca.analyze(train)
    ca.select(spectrum)
    ca.learn_lambda(spectrum, held_out or train, leave_one_out=held_out is None)


def main() -> None:
    rows = []
    for n in (1000, 10_000):
        data = ca.generate("heat", n * 6 // 5, (64, 64), output_noise=0.1)
        train, val = data[:n], data[n:]
        work = {
            "score, as written": partial(as_written, train),
            "auto and λ by validation": partial(recommended, train, val),
            "auto and λ by leave-one-out": partial(recommended, train, None),
        }
        if n > 1000:  # `fit` leaves out one at a time only up to about 1,000 samples of this size
            work.popitem()
        rows += [{"work": k, "samples": n, "seconds": ms / 1e3} for k, ms in race(work, 0).items()]
    step = training_step(REFERENCE.ours(), REFERENCE, fused=True)
    times = race({"selection": partial(as_written, data[:800]), "step": step}, 2)
    seconds = {"selection s": times["selection"] / 1e3}
    seconds["2,000 reference steps s"] = times["step"] * WRITE_UP_STEPS / 1e3
    share = {"percent": 100 * times["selection"] / (times["step"] * WRITE_UP_STEPS)}
    report("analysis", {"At 64×64": rows, "The write-up's precomputation": [seconds | share]})


if __name__ == "__main__":
    main()
