import decimal  # noqa: F401

from shop import backend, tax_tables  # noqa: F401

backend.compute(0.05)
