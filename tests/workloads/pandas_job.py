"""A job whose peak is in a join, for the manual's recipe."""

import numpy as np
import pandas as pd


def load(row_count):
    return pd.DataFrame({"shop": np.arange(row_count) % 500, "price": np.ones(row_count)})


def total_with_offers(orders, offers):
    joined = orders.merge(offers, on="shop")
    return joined["price_x"].sum()


print(total_with_offers(load(200_000), load(10_000)))
