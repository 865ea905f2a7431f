// Is a magnet still magnetic at this temperature? Samples the two-dimensional Ising model by Metropolis's method.
// Sweep the temperature across 2.27 to see the phase transition.
//
// Input:  SIDE SWEEPS TEMPERATURE        for example  64 2000 2.1
// Output: one line of JSON, with the mean energy and magnetization of a spin
//
//   zig cc --target=wasm32-wasi -O2 -msimd128 -s ising.c -o ising.wasm

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static uint64_t state;

// A call to the host costs as much as thousands of these, so the host gives only the seed.
static double uniform(void) {
    state = state * 6364136223846793005u + 1;
    return (state >> 11) * 0x1p-53;
}

// Offers each spin one flip, and keeps the totals up to date. The lattice wraps round at its edges.
static void sweep(int n, signed char *spins, const double chance[3], long *energy, long *magnet) {
    for (int row = 0; row < n; row++) {
        signed char *here = spins + row * n;
        const signed char *above = spins + (row + n - 1) % n * n, *below = spins + (row + 1) % n * n;
        for (int at = 0; at < n; at++) {
            int around = above[at] + below[at] + here[at ? at - 1 : n - 1] + here[at + 1 < n ? at + 1 : 0];
            int cost = 2 * here[at] * around;
            if (cost <= 0 || uniform() < chance[cost / 4]) {
                here[at] = -here[at];
                *energy += cost;
                *magnet += 2 * here[at];
            }
        }
    }
}

int main(void) {
    int n, sweeps;
    double temperature;
    if (scanf("%d %d %lf", &n, &sweeps, &temperature) != 3 || n < 2 || n > 10000 || sweeps < 1 || !(temperature > 0)) {
        fputs("Give SIDE (2 to 10000), SWEEPS and TEMPERATURE, all above zero.\n", stderr);
        return 2;
    }
    signed char *spins = malloc(n * n);
    if (!spins || getentropy(&state, sizeof state)) {
        perror("ising");
        return 1;
    }
    memset(spins, 1, n * n);

    struct timespec began, ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    const double chance[3] = {1, exp(-4 / temperature), exp(-8 / temperature)};
    long energy = -2L * n * n, magnet = n * n;
    double energies = 0, magnets = 0;
    for (int done = -sweeps / 4; done < sweeps; done++) {  // the first ones only let it settle
        sweep(n, spins, chance, &energy, &magnet);
        if (done >= 0) {
            energies += energy;
            magnets += labs(magnet);
        }
    }
    clock_gettime(CLOCK_MONOTONIC, &ended);

    double samples = (double)sweeps * n * n;
    printf("{\"temperature\": %g, \"energy\": %.17g, \"magnetization\": %.17g, \"seconds\": %.9f}\n", temperature,
           energies / samples, magnets / samples, ended.tv_sec - began.tv_sec + (ended.tv_nsec - began.tv_nsec) / 1e9);
}
