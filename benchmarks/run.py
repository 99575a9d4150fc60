"""Run us and the peers side by side, check that the answers agree, and print tables of ratios.

python benchmarks/run.py [PART ...] [--only PATTERN]
"""

import argparse
import importlib

PARTS = {
    "sweep": "sweep",
    "requery": "networks",
    "one_shot": "networks",
    "batch": "networks",
    "one_marginal": "questions",
    "random_networks": "questions",
    "sampling": "sampling",
    "chains": "chains",
    "contraction": "contraction",
    "loopy": "loopy",
    "narrow": "narrow",
    "limits": "limits",
    "kinds": "kinds",
    "programs": "programs",
    "reach": "reach",
    "wide": "reach",
    "hard_map": "search",
    "uai_map": "search",
    "hard_log_z": "search",
    "sudoku": "search",
    "graph_cut": "search",
    "anytime_map": "anytime",
    "marginal_map": "anytime",
    "log_z_bounds": "anytime",
    "gibbs": "anytime",
    "orders": "orders",
    "reading": "reading",
    "learning": "learning",
    "crf": "crf_speed",
    "torch_layer": "torch_layer",
    "torch_graphs": "torch_graphs",
    "explorer": "explorer",
    "scale": "scale",
    "first_run": "first_run",
    "growth": "growth",
    "plan_memory": "plan_memory",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    summary = f"of {', '.join(PARTS)}; default: all"
    parser.add_argument("parts", nargs="*", metavar="PART", help=summary)
    parser.add_argument("--only", default="", help="a pattern that picks the cases of sweep")
    arguments = parser.parse_args()
    parts = arguments.parts or list(PARTS)
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}")
    for part in parts:
        options = {"only": arguments.only} if part == "sweep" else {}
        getattr(importlib.import_module(PARTS[part]), part)(**options)


if __name__ == "__main__":  # `crf` starts processes, which import this file again
    main()
