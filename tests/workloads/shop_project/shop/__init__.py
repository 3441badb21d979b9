"""A small application on real frameworks, with a fault planted in each part."""
