"""For the benchmarks: time the plugin's start, and each call in a JSON file through Processing."""

import json
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from headless import load_plugin, start_application

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        application = start_application(Path(profile))
        import processing

        moments = [time.perf_counter()]
        plugin = load_plugin()
        moments.append(time.perf_counter())
        for tool, arguments in json.loads(Path(sys.argv[1]).read_text()):
            processing.run(
                f"peas:{tool.replace('-', '')}", {name.upper(): value for name, value in arguments.items()}
            )
            moments.append(time.perf_counter())
        start, *seconds = (after - before for before, after in pairwise(moments))
        print(json.dumps({"start": start, "seconds": seconds}))
