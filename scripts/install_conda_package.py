"""Install a package from conda-forge into a folder, on a machine that has neither conda nor micromamba."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(spec: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, execute_link_scripts=True, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
