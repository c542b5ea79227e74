# Debian's headless Chromium, and Playwright to drive it. Playwright's own browsers are not fetched.

BROWSER_PYTHON=$PKG/playwright/bin/python
BROWSER_PROGRAM=/usr/bin/chromium-headless-shell

browser_up() {
    # Debian keeps only the latest Chromium for long, so it has no pin.
    apt_install 'chromium-headless-shell=*' 'fonts-dejavu-core=*'
    install_with pip playwright playwright==1.66.1
    quietly cc -shared -fPIC -Wall -Werror -o "$PKG/steady_network.so" "$HERE/components/steady_network.c"
}

browser_down() { :; }

browser_env() {
    setting TESTBED_PLAYWRIGHT "$BROWSER_PYTHON"
    setting TESTBED_CHROMIUM "$BROWSER_PROGRAM"
}

browser_check() {
    quietly "$BROWSER_PYTHON" - "$BROWSER_PROGRAM" <<'PYTHON'
import sys
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=sys.argv[1]).new_page()
    assert page.evaluate("6 * 7") == 42
PYTHON
}
