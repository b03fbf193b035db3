"""Puts the functions of jax_library.py through assert_conforms, on JAX's default device.

It lists those that do not pass, and exits with 1 if one fails or is unsupported.
"""

import argparse
import sys
from collections import Counter

import jax
from jax_library import FUNCTIONS

import hloracle


def outcome_of(name: str) -> tuple[str, str]:
    function, arguments = FUNCTIONS[name]
    try:
        jax.jit(function).lower(*arguments)
    except NotImplementedError as error:
        return "lacking in JAX", str(error)
    try:
        hloracle.assert_conforms(function, *arguments, save=False)
    except hloracle.ConformanceError as error:
        return error.result.verdict, error.result.message
    return "pass", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="only functions with one of these in their name")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="only every Nth, from the Ith on")
    options = parser.parse_args()
    index, count = map(int, options.shard.split("/"))
    names = [name for name in FUNCTIONS if any(part in name for part in options.parts or [""])]
    tally: Counter[str] = Counter()
    for name in names[index - 1 :: count]:
        outcome, message = outcome_of(name)
        tally[outcome] += 1
        if outcome != "pass":
            print(f"{name}: {outcome}: {message}", flush=True)
    counts = ", ".join(f"{number} {outcome}" for outcome, number in tally.most_common())
    print(f"jax-{jax.__version__}-{jax.default_backend()}: {tally.total()} results: {counts}")
    return int(not tally["pass"] or any(tally[outcome] for outcome in ("fail", "error", "unsupported")))


if __name__ == "__main__":
    sys.exit(main())
