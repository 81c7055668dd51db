"""Watches a simulated plant with Hotelling's T² and the reconstruction error Q.

Twelve sensors follow three hidden drivers. A driver that leaves its range moves the sensors
together, which T² sees. A sensor that drifts breaks the pattern, which Q sees.
"""

import argparse

import numpy as np
from matplotlib import pyplot

import eigenpipe as ep
from eigenpipe import diagnostics, plot

SENSORS, DRIVERS, FAULTY_SENSOR = 12, 3, 7
SURGE, DRIFT = slice(300, 400), slice(600, 750)


def simulate() -> tuple[np.ndarray, np.ndarray]:
    """1,000 rows of normal running, and 900 later ones with two faults."""
    rng = np.random.default_rng(0)
    response = rng.normal(size=(DRIVERS, SENSORS))
    response /= np.linalg.norm(response, axis=0)
    units = 10 ** rng.uniform(-1, 2, SENSORS)
    readings = rng.normal(size=(1900, DRIVERS)) @ response
    readings += rng.normal(scale=0.2, size=readings.shape)
    history, live = readings[:1000], readings[1000:]
    live[SURGE] += 5 * response[0]
    live[DRIFT, FAULTY_SENSOR] += np.linspace(1, 2, DRIFT.stop - DRIFT.start)
    return history * units, live * units


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="write the picture instead of showing it")
    options = parser.parse_args()
    history, live = simulate()

    model = ep.Pipeline([ep.Standardize(), ep.PCA(), ep.ParallelAnalysis()]).fit(history)
    t2_limit, q_limit = limits = diagnostics.control_limits(model, history, confidence=0.99)
    print(f"{model.n_components_} components; 99% limits: T2 {t2_limit:.2f}, Q {q_limit:.2f}\n")

    t2_alarms = diagnostics.hotelling_t2(model, live) > t2_limit
    q_alarms = diagnostics.reconstruction_error(model, live) > q_limit
    normal = np.delete(np.arange(len(live)), np.r_[SURGE, DRIFT])
    print("period        T2 alarms  Q alarms")
    for name, rows in {"normal": normal, "surge": SURGE, "sensor drift": DRIFT}.items():
        print(f"{name:<12}  {t2_alarms[rows].mean():9.1%}  {q_alarms[rows].mean():8.1%}")

    blame = diagnostics.error_contributions(model, live[q_alarms]).sum(axis=0)
    print(f"\nSensor {blame.argmax()} makes {blame.max() / blame.sum():.0%} of Q in the Q alarms.")

    for ax in plot.control_chart(model, live, limits):
        for fault in (SURGE, DRIFT):
            ax.axvspan(fault.start, fault.stop, color="grey", alpha=0.15, linewidth=0)
    if options.save:
        pyplot.savefig(options.save)
    else:
        pyplot.show()


if __name__ == "__main__":
    main()
