# A launched command finds this through PYTHONPATH, and so does every Python that it starts. Those
# may be of any version, hence the plain syntax.
import sys

folder = __file__.rpartition("/")[0]
own_module = sys.modules.pop("sitecustomize")
sys.path[:] = [entry for entry in sys.path if entry != folder]
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", own_module)
    # Last, so that `import pitviper` works without an install and never hides one.
    sys.path.append(folder + "/module")
    if sys.hexversion >= 0x03080000 and sys.implementation.name == "cpython":
        with open(folder + "/enter.py", "rb") as script:
            code = compile(script.read(), script.name, "exec")
        scope = {}  # type: dict[str, BaseException]
        exec(code, scope)
        if scope["interruption"] is not None:
            raise scope["interruption"]
