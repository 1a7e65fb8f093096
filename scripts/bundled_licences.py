"""bundled_licences.py CONDA_PREFIX INSTALL_PREFIX: copies the licence of each bundled library."""

import json
import shutil
import sys
from pathlib import Path


def main(conda: Path, installed: Path) -> None:
    bundled = {
        f"lib/{path.name.removeprefix('kiln-')}" for path in (installed / "lib/kiln").iterdir()
    }
    for record in (conda / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if bundled.isdisjoint(package["files"]):
            continue
        folder = installed / "share/doc/kiln/bundled" / package["name"]
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "PACKAGE").write_text(
            f"{package['name']} {package['version']}: {package['license']}\n"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
