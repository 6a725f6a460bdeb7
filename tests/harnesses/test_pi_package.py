"""The extension as the wheel ships it."""

import sys
import zipfile

from tests.support.toolchains import ROOT


def test_the_wheel_holds_a_package_that_pi_installs(rig, tmp_path):
    run = rig.daemon.start().run
    run("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site-packages")
    ask = "from recalld_cli import harnesses; print(harnesses.pi_package())"
    package = run(sys.executable, "-c", ask, environment={"PYTHONPATH": str(site)}).stdout.strip()
    assert package.startswith(str(site))
    run("pi", "install", package, environment={"PI_OFFLINE": "1"})
    (request,) = rig.pi.run("Hello.").requests
    assert "recall_search" in [tool["function"]["name"] for tool in request.tools]
