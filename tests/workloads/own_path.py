"""own_path.py FOLDER MODULE: waits in that module, with the folder on sys.path."""

import importlib
import sys

from protocol import await_go, tell

sys.path.append(sys.argv[1])
module = importlib.import_module(sys.argv[2])
tell()
module.wait(await_go)
