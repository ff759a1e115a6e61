"""What an installed Unsmear is made of."""

import subprocess
import sys
import zipfile

HOMES = ("core", "worker", "service", "client")


def test_the_wheel_holds_every_module_and_every_data_and_static_file(request, tmp_path):
    root = request.config.rootpath
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        path.relative_to(root / home).as_posix()
        for home in HOMES
        for path in (root / home).glob("unsmear*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"unsmear/data/spheres/gsf.csv", "unsmear_service/web/index.html"} < sources
    assert packed == sources
