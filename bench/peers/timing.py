"""The clock of the Python peers, which follows bench/timing.ts."""

import statistics
import time


def measure(call, synchronize, budget_ms, before=None):
    """`before` runs ahead of each call, off the clock. Such calls are meant to be cold, and get no warm-up."""

    def once():
        if before:
            before()
        start = time.perf_counter()
        result = call()
        synchronize()
        elapsed = time.perf_counter() - start
        del result  # Releasing what was read is not part of reading it.
        return elapsed * 1000

    if not before:
        once()
    samples, spent, cpu_before = [], 0, time.process_time()
    while spent < budget_ms * (2.5 if len(samples) < 3 else 1) and len(samples) < 20 * budget_ms:
        samples.append(once())
        spent += samples[-1]
    cpu_ms = (time.process_time() - cpu_before) * 1000 / len(samples)
    return {"ms": statistics.median(samples), "cpuMs": cpu_ms}


def fastest(timings):
    return min(timings, key=lambda timing: timing["ms"])
