"""Prints puncover's worst case for each function as JSON. It runs in puncover's own environment.

This is the work of puncover's command, without its web server.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from puncover.puncover import create_builder, get_arm_tools_prefix_path


def is_marked(function: Any) -> bool:
    """Whether its page labels a function, or shows that the size is unknown or not static."""
    return "performs_indirect_call" in function or function.get("stack_qualifiers") != "static"


program = Path(sys.argv[1]).absolute()
builder = create_builder(get_arm_tools_prefix_path(), str(program), str(program.parent))
with redirect_stdout(sys.stderr):
    builder.build_if_needed()
# By address, since puncover gives a clone the name of its original.
trees = {each["address"]: each["deepest_callee_tree"] for each in builder.collector.all_functions()}
rows = [(int(at, 16), size, any(map(is_marked, path))) for at, (size, path) in trees.items()]
json.dump(rows, sys.stdout)
