"""Keeps Ultralytics off the network, and out of the user's own settings."""

import os
import socket
import sys
import tempfile

import pytest

_SETTINGS = tempfile.TemporaryDirectory()
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": _SETTINGS.name}
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # A mirror's may be more than the client can wait.

# Ultralytics installs torchvision, which cannot be imported beside a CPU build of PyTorch from
# another source. Nothing here needs it, but transformers imports it if it is found.
sys.modules["torchvision"] = None


@pytest.fixture
def offline(monkeypatch):
    from ultralytics.data import utils

    def refuse(*arguments, **options):
        pytest.fail("A loader tried to reach the network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(utils, "check_font", lambda font: None)  # It would download one.
