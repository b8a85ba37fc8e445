"""`ringstore bridge`, as a client of a broker on loopback."""
from pathlib import Path
from typing import Mapping

from .mosquitto import PROGRAM, MqttServer
from .process import wait_for
from .state import saved


class Bridge(MqttServer):
    """Its port is the broker's, and its name is its client id."""

    def __init__(self, folder: Path, options: Mapping[str, object], port: int,
                 name: str = "bridge") -> None:
        super().__init__(folder, name, port)
        self.journal = self.folder / "journal"
        self.options = {"broker": self.url, "journal_dir": self.journal, "client_id": name,
                        **options}
        self._log_start = 0

    def launch(self) -> None:
        self.command = [str(PROGRAM), "bridge"]
        for name, given in self.options.items():
            values = given if isinstance(given, list) else [given]
            self.command += [f"--{name.replace('_', '-')}={value}" for value in values]
        self._log_start = len(self.log) if self.process else 0
        super().launch()

    def session(self) -> bytes:
        return saved(self.journal, "session") or b""

    def wait_until_listening(self) -> None:
        def subscribed() -> bool:
            if not self.running:
                raise RuntimeError(f"{self.name} ended:\n{self.log[-3000:]}")
            return ("connected to the broker" in self.log[self._log_start:]
                    and b": true" in self.session())

        wait_for(subscribed, f"{self.name} to subscribe")
