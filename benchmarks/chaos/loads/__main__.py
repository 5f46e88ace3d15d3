import argparse
import asyncio
import importlib
import pkgutil
import sys

from benchmarks.chaos import loads

modules = (
    importlib.import_module(f"{loads.__name__}.{module.name}")
    for module in pkgutil.iter_modules(loads.__path__)
    if module.name != "__main__"
)
known = {load.__name__: load for module in modules for load in getattr(module, "LOADS", ())}

parser = argparse.ArgumentParser("python -m benchmarks.chaos.loads")
parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(known)}")
parser.add_argument("--scaled", action="store_true", help="on PostgreSQL and Redis, with workers")
arguments = parser.parse_args()
if unknown := set(arguments.names) - known.keys():
    parser.error(f"there is no load named {', '.join(sorted(unknown))}")

broken = []
for name in arguments.names or known:
    figures = asyncio.run(known[name](arguments.scaled))
    print(name)
    for title, value in figures.items():
        print(f"  {title.replace('_', ' '):44}{value}", flush=True)
    if not figures["holds"]:
        broken.append(name)
sys.exit(f"Did not hold: {', '.join(broken)}" if broken else 0)
