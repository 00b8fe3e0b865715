from itertools import islice

from monitor.commands.demo import scored_events
from tests.driver import START, Driver
from tests.end_to_end.streams import OBJECTIVES


def test_the_demo_pages_within_its_fault_and_clears_soon_after():
    driver, events = Driver(objectives=OBJECTIVES), scored_events()
    for _ in range(130):
        driver.wait(1).send(list(islice(events, 300))).snapshot()
    [breach] = driver.report()["breaches"]
    assert breach["metric"] == "recall" and 45 < breach["started"] - START < 65 < 105 < breach["ended"] - START < 120
