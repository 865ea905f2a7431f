"""Print the table of measurements in pendulum.org. They are simulated: no pendulum was timed.

The period is the exact one, by the arithmetic-geometric mean, where the model has the small-angle one. The lab is on
the equator, and its lengths are taken to the top of the bob. Each timing has 1 ms of Gaussian noise.
"""

import math
import random

GRAVITY = 9.780  # m/s^2
BOB = 0.012  # m, from its top to its centre
NOISE = 0.001  # s


def period(length: float, amplitude: float) -> float:
    a, b = 1.0, math.cos(math.radians(amplitude) / 2)
    for _ in range(8):
        a, b = (a + b) / 2, math.sqrt(a * b)
    return 2 * math.pi * math.sqrt((length + BOB) / GRAVITY) / a


def table(seed: int = 1) -> str:
    noise = random.Random(seed)
    conditions = [(n / 10, amplitude) for n in range(3, 13) for amplitude in (2, 4, 6)]
    conditions += [(length, amplitude) for amplitude in (9, 12, 15, 20, 25, 30) for length in (0.5, 1.0)]
    rows = [f"| {x:6} | {y:9} | {period(x, y) + noise.gauss(0, NOISE):.4f} |" for x, y in conditions]
    return "\n".join(["| length | amplitude | period |", "|--------+-----------+--------|", *rows])


if __name__ == "__main__":
    print(table())
