"""Keeps Ultralytics off the network, and out of the user's own settings."""

import os
import tempfile

_SETTINGS = tempfile.TemporaryDirectory()
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": _SETTINGS.name}
