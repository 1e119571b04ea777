"""Write the synthetic shop beside this file. No customer or sale in it is real.

Each customer has a hobby or two, tends to buy a hobby's products in the order below, and buys supplies again.
"""

from pathlib import Path

import numpy as np
import pandas as pd

HOBBIES = {  # a star marks supplies
    "Camping": "Tent, Sleeping bag, Sleeping mat, Camp stove, Gas cartridge*, Cook set, Lantern, Folding chair, Tarp",
    "Hiking": "Walking boots, Wool socks*, Daypack, Rain jacket, Compass, Water filter, Trekking poles, Trail mix*",
    "Coffee": "Moka pot, Coffee beans*, Hand grinder, Pour-over cone, Paper filters*, Gooseneck kettle, Milk frother",
    "Tea": "Teapot, Green tea*, Tea strainer, Black tea*, Tea caddy, Teacup set, Matcha whisk, Matcha*",
    "Baking": "Mixing bowl, Bread flour*, Dried yeast*, Loaf tin, Kitchen scale, Proofing basket, Dough scraper",
    "Cycling": "Bike helmet, Bike lock, Bike lights, Inner tube*, Floor pump, Chain oil*, Pannier, Multi-tool",
    "Running": "Running shoes, Running socks*, Running shorts, Energy gel*, Head torch, Foam roller, Sports watch",
    "Garden": "Trowel, Potting soil*, Tomato seeds*, Watering can, Garden gloves, Pruning shears, Plant food*",
    "Painting": "Watercolor set, Brush set, Watercolor paper*, Palette, Masking tape*, Sketchbook*, Easel",
    "Cats": "Cat food*, Litter tray, Cat litter*, Scratching post, Feather toy, Cat bed, Pet carrier",
}
KINDRED = {"Camping": "Hiking", "Coffee": "Baking", "Tea": "Painting", "Cycling": "Running", "Garden": "Cats"}
KINDRED |= {b: a for a, b in KINDRED.items()}

random = np.random.default_rng(0)
products = pd.DataFrame(
    [(title, hobby) for hobby, titles in HOBBIES.items() for title in titles.split(", ")], columns=["title", "category"]
)
is_supply = products.title.str.endswith("*").to_numpy()
products.title = products.title.str.rstrip("*")
products["price"] = np.round(random.lognormal(np.where(is_supply, 1.8, 3.4), 0.5)) + 0.95
products.index = pd.Index(101 + np.arange(len(products)), name="id")

lines = []
for customer in range(1, 1001):
    first = random.choice(list(HOBBIES), p=np.arange(15, 5, -1) / 105)
    hobbies = [first, first, KINDRED[first] if random.random() < 0.7 else random.choice(list(HOBBIES))]
    owned = np.zeros(len(products), bool)
    for day in np.unique(random.integers(random.integers(300), 365, 1 + random.poisson(3))):
        appeal = (products.category == random.choice(hobbies)).to_numpy() * np.where(owned, 0.6 * is_supply, 1)
        appeal = appeal * 0.6 ** np.cumsum(appeal == 1) + 0.001 * ~owned
        basket = random.choice(len(products), 1 + random.binomial(3, 0.35), replace=False, p=appeal / appeal.sum())
        owned[basket] = True
        lines += [(day, f"C{customer:04}", 101 + at, 1 + is_supply[at] * random.integers(3)) for at in basket]

sales = pd.DataFrame(lines, columns=["date", "customer", "product", "quantity"]).sort_values("date", kind="stable")
sales.insert(0, "invoice", 5000 + sales.groupby(["date", "customer"]).ngroup())
sales.date = pd.Timestamp("2026-01-01") + pd.to_timedelta(sales.date, "D")
sales.to_csv(Path(__file__).with_name("sales.csv"), index=False)
products.to_csv(Path(__file__).with_name("products.csv"))
