"""A simulated fraud model for the tutorial. It prints CSV: a week's log or, with --live, 200 payments a second."""

import random
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

chance = random.Random(1).random


def payment(is_broken: bool) -> str:
    is_fraud, channel = chance() < 0.1, "app" if chance() < 0.3 else "web"
    # The model is weaker in the app, and all but blind while it is broken.
    signal = 0.1 if is_broken else 0.3 if channel == "app" else 0.4
    score = (chance() + chance() + chance()) / 5 + signal * is_fraud
    return f"{channel},{is_fraud:d},{score:.3f}"


if "--live" in sys.argv:
    print("channel,is_fraud,probability")
    while True:
        print(*(payment(Path("broken").exists()) for _ in range(20)), sep="\n", flush=True)
        time.sleep(0.1)
else:
    print("time,channel,is_fraud,probability")
    for step in range(20_160):
        moment = datetime(2026, 3, 2) + timedelta(seconds=30 * step)
        print(f"{moment},{payment(moment.day == 5 and 9 <= moment.hour < 15)}")
