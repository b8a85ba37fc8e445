"""How long a board of 12 panels over 200 devices takes to draw, in Chromium."""
import subprocess
import time

from browser import Browser
from measure import report, scratch
from questions import filled
from stack.mosquitto import PROGRAM
from web import PASSWORD, Client

DEVICES, MINUTES = 200, 1440
PANELS = [{"kind": kind, "field": field, **more} for kind, field, more in [
    ("tiles", "temp", {}), ("tiles", "kwh", {}), ("chart", "temp", {}), ("chart", "kwh", {}),
    ("chart", "temp", {"group_by": "floor"}), ("chart", "temp", {"tags": "floor=1"}),
    ("bars", "kwh", {}), ("bars", "kwh", {"tags": "floor=2"}), ("timeline", "on", {}),
    ("timeline", "on", {"tags": "floor=3"}), ("map", "", {}), ("firing", "", {})]]
DRAW = """
    const [start, done] = [performance.now(), arguments[0]];
    location.hash = "#/boards/b";
    const look = () => document.querySelectorAll(".board [aria-busy=false]").length === 12
      ? requestAnimationFrame(() => done(performance.now() - start)) : setTimeout(look, 5);
    look();"""


def run(rounds):
    start = int(time.time()) - 60 * MINUTES
    with scratch() as folder, filled({}, [{"name": "room", "topic": "room/{device}"}],
                                     rollups="1h:5y,1d:50y") as (_, _, port, token, db):
        (folder / "export").write_text("# DML\n# CONTEXT-DATABASE: bench\n" + "".join(
            f"room,id=r{n},floor={n % 4} temp={20 + (n + at) % 70 / 10},kwh={at},"
            f"on={at // 90 % 2 == 0},lat={48 + n / 1000},lon=11 {start + 60 * at + n % 60}"
            "000000000\n" for n in range(DEVICES) for at in range(MINUTES)))
        subprocess.check_output([PROGRAM, "import", folder / "export", "--mongodb-uri", db.uri])
        admin = Client(port, token)
        admin.request("POST", "users", {"id": "ann", "role": "admin", "password": PASSWORD})
        admin.request("POST", "boards", {"id": "b", "panels": PANELS})
        browser = Browser(admin.url, folder)
        try:
            browser.log_in("ann", PASSWORD, "boards")
            times = []
            for _ in range(rounds + 1):
                browser.open("boards")
                browser.wait_for_text("Panels")
                times.append(browser.driver.execute_async_script(DRAW))
                if browser.all(".failure"):
                    raise SystemExit(browser.text(".failure"))
        finally:
            browser.close()
        report("the board at first, ms", times[:1])
        report("  again", times[1:])
