from shop import backend

backend.compute(0.5)
