"""How long a board of 12 panels over 200 devices takes to draw, in Chromium."""
import contextlib
import re
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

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


def lines(start, minutes):
    return "".join(
        f"room,id=r{n},floor={n % 4} temp={20 + (n + at) % 70 / 10},kwh={at},"
        f"on={at // 90 % 2 == 0},lat={48 + n / 1000},lon=11 {start + 60 * at + n % 60}000000000\n"
        for n in range(DEVICES) for at in minutes)


@contextlib.contextmanager
def reporting(port, token):
    """Each device sends a point a second."""
    body = re.sub(r" \d+$", "", lines(0, [MINUTES]), flags=re.M).encode()
    is_done = threading.Event()

    def send():
        while not is_done.wait(1):
            urllib.request.urlopen(f"http://127.0.0.1:{port}/write?u=root&p={token}", body).close()

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            is_done.set()
        sending.result()


def run(rounds):
    start = int(time.time()) - 60 * (MINUTES + 1)
    with scratch() as folder, filled({}, [{"name": "room", "topic": "room/{device}"}],
                                     rollups="1h:5y,1d:50y") as (_, _, port, token, db):
        (folder / "export").write_text("# DML\n# CONTEXT-DATABASE: bench\n"
                                       + lines(start, range(MINUTES)))
        subprocess.check_output([PROGRAM, "import", folder / "export", "--mongodb-uri", db.uri])
        admin = Client(port, token)
        admin.request("POST", "users", {"id": "ann", "role": "admin", "password": PASSWORD})
        admin.request("POST", "boards", {"id": "b", "panels": PANELS})
        with contextlib.closing(Browser(admin.url, folder)) as browser, reporting(port, token):
            browser.log_in("ann", PASSWORD, "boards")
            times = []
            for _ in range(rounds + 1):
                browser.open("boards")
                browser.wait_for_text("Panels")
                times.append(browser.driver.execute_async_script(DRAW))
                if browser.all(".failure"):
                    raise SystemExit(browser.text(".failure"))
        report("the board at first, ms", times[:1])
        report("  again", times[1:])
