"""What ci/screenshots runs."""

import sys
import tempfile
from itertools import product
from pathlib import Path

from factory.demo import history
from factory.host.home import Home
from tests.web.site import chromium, serving

ROOT = Path(__file__).resolve().parents[2]
DESKTOP, PHONE = 1280, 390
DOCUMENTED = [("overview", DESKTOP, "light"), ("task", DESKTOP, "dark"), ("insights", DESKTOP, "light")]


def main(folder=None):
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        history.write(home := Home(Path(scratch)))
        with serving(home) as site:
            tour, page = site.tour(), browser.new_page(device_scale_factor=1 if folder else 1.5)
            page.goto(site.url)
            for name, width, theme in product(tour, (DESKTOP, PHONE), ("light", "dark")) if folder else DOCUMENTED:
                page.set_viewport_size({"width": width, "height": 900})
                page.emulate_media(color_scheme=theme)
                page.goto(site.origin + tour[name])
                page.wait_for_selector("#link.good", state="attached")
                path = Path(folder, f"{name}-{width}-{theme}.png") if folder else ROOT / f"docs/images/{name}.png"
                page.screenshot(path=path, full_page=True)
        if not folder:
            icon = browser.new_page(viewport={"width": 512, "height": 512})
            icon.goto((ROOT / "web/static/icon.svg").as_uri())
            icon.screenshot(path=ROOT / "web/static/icon.png", omit_background=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
