"""Mosquitto, with or without the plugin."""
import getpass
import os
import shutil
from pathlib import Path
from typing import Mapping, Optional, Sequence

from .process import ROOT, Server

BUILD = ROOT / os.environ.get("RINGSTORE_BUILD", "build")
PLUGIN = BUILD / "plugin/mosquitto_ringstore.so"
PROGRAM = BUILD / "cli/ringstore"


class MqttServer(Server):
    @property
    def url(self) -> str:
        return f"mqtt://{self.address}"


class Mosquitto(MqttServer):
    """With `options` None it is the bare broker. `settings` are lines for mosquitto.conf."""

    def __init__(self, folder: Path, options: Optional[Mapping[str, object]],
                 settings: Sequence[str] = (), name: str = "broker",
                 port: Optional[int] = None) -> None:
        super().__init__(folder, name, port)
        self.journal = self.folder / "journal"
        self.config = self.folder / "mosquitto.conf"
        self.options: Optional[dict[str, object]] = None
        if options is not None:
            self.options = {"journal_dir": self.journal, **options}
        self.settings = list(settings)
        self.command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", str(self.config)]

    def launch(self) -> None:
        lines = [*self.settings, f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}",
                 "allow_anonymous true", "connection_messages false"]
        if self.options is not None:
            lines.append(f"plugin {PLUGIN}")
            for name, given in self.options.items():
                values = given if isinstance(given, list) else [given]
                lines += [f"plugin_opt_{name} {value}" for value in values]
        self.config.write_text("\n".join(lines) + "\n")
        super().launch()
