"""The extension as the wheel ships it."""

import shutil
import sys
import zipfile

from tests.support.daemon import BIN
from tests.support.toolchains import ROOT


def test_the_wheel_holds_a_package_that_pi_installs_and_that_needs_no_path(rig, tmp_path):
    run = rig.daemon.run
    run("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "lib/python3/site-packages")
    (tmp_path / "bin").mkdir()
    shutil.copy(BIN / "recall", tmp_path / "bin")
    ask = "from recalld_harnesses.pi import wiring; print(wiring.pi_package())"
    package = run(sys.executable, "-c", ask, environment={"PYTHONPATH": str(site)}).stdout.strip()
    assert package.startswith(str(site))
    run("pi", "install", package, environment={"PI_OFFLINE": "1"})
    path = rig.daemon.environment["PATH"].replace(f"{BIN}:", "")
    (request,) = rig.pi.run("Hello.", environment={"PATH": path}).requests
    assert "You share a long-term memory" in request
    assert "recall_search" in [tool["function"]["name"] for tool in request.tools]
