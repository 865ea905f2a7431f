// How long does a hot spot on a plate take to cool? Solves the heat equation by finite differences.
//
// Input:  CELLS STEPS DIFFUSIVITY        for example  200 2000 0.2
// Output: CSV of the peak and mean temperature, at ten moments
//
//   zig cc --target=wasm32-wasi -O2 -msimd128 -s heat.c -o heat.wasm

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The edges are held at zero.
static void advance(int n, double rate, const double *restrict now, double *restrict next) {
    for (int row = 1; row < n - 1; row++)
        for (int at = row * n + 1; at < (row + 1) * n - 1; at++)
            next[at] = now[at] + rate * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n] - 4 * now[at]);
}

static void report(int step, int n, const double *plate) {
    double peak = 0, sum = 0;
    for (int at = 0; at < n * n; at++) {
        peak = fmax(peak, plate[at]);
        sum += plate[at];
    }
    printf("%d,%.9f,%.9f\n", step, peak, sum / (n * n));
}

int main(void) {
    int n, steps;
    double rate;
    if (scanf("%d %d %lf", &n, &steps, &rate) != 3 || n < 3 || n > 10000 || steps < 10 || !(rate > 0 && rate <= 0.25)) {
        fputs("Give CELLS (3 to 10000), STEPS (10 or more) and DIFFUSIVITY (up to 0.25).\n", stderr);
        return 2;
    }
    double *now = calloc(n * n, sizeof *now), *next = calloc(n * n, sizeof *next);
    if (!now || !next) {
        fputs("The plate does not fit in memory.\n", stderr);
        return 1;
    }
    for (int row = 1; row < n - 1; row++)
        for (int column = 1; column < n - 1; column++) {
            double distance = hypot(row - n / 2, column - n / 2) / (n / 10.0);
            now[row * n + column] = 100 * exp(-distance * distance);
        }

    puts("step,peak,mean");
    for (int step = 1; step <= steps; step++) {
        advance(n, rate, now, next);
        double *spare = now;
        now = next;
        next = spare;
        if (step % (steps / 10) == 0) report(step, n, now);
    }
}
