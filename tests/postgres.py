"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-word"


def programs():
    """Return the folder of PostgreSQL's programs, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.databases = 0

    def run(self, program, *arguments):
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        options = {"cwd": self.folder, "user": user, "env": os.environ | {"PGPASSWORD": PASSWORD}}
        subprocess.run([programs() / program, *arguments], check=True, stdout=subprocess.DEVNULL, **options)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """Stop it as a crash would."""
        self.run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    @property
    def process_id(self):
        return int(Path(self.folder, "data/postmaster.pid").read_text().split()[0])

    def new_database(self):
        self.databases += 1
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "shop", f"db{self.databases}")
        return f"postgresql://shop:{PASSWORD}@127.0.0.1:{self.port}/db{self.databases}"


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Postgres(folder)
        server.run(
            "initdb", "-D", "data", "-U", "shop", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "-N"
        )
        server.start()
        try:
            yield server
        finally:
            server.stop()
