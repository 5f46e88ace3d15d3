import subprocess
import sys


def test_starting_loads_only_the_services_themselves():
    code = "import sys, hermit.asgi; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    ours = {name.split(".")[2] for name in loaded if name.startswith("hermit.operations.")}
    assert ours == {"models", "services", "counting"}
    assert not loaded & {"prometheus_client", "yaml", "standardwebhooks"}
