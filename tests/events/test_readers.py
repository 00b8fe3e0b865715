"""A column that is read at once must give what its values give one by one."""

import math
import random
import struct
from decimal import Decimal

import numpy as np
import pytest

from monitor.events.batch import Sieve
from monitor.events.readers import read_ids, read_names, read_scores
from monitor.text import MAX_LABEL_LENGTH, name_of


def sieve_for(values):
    return Sieve(np.ones(len(values), dtype=bool), str)


def number_text(chance):
    number = struct.unpack("d", chance.randbytes(8))[0] if chance.random() < 0.3 else chance.random()
    if not math.isfinite(number):
        return "0"
    halfway = (Decimal(number) + Decimal(math.nextafter(number, 0))) / 2
    return chance.choice([repr(number), f"{number:.3f}", f"{number:.18E}", str(halfway), str(chance.getrandbits(66))])


def score_of(value):
    """None if it cannot be read."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return math.nan
    try:
        return None if isinstance(value, bool) else float(np.nan_to_num(float(value), nan=math.nan))
    except (ValueError, TypeError):
        return None


ODD_SCORES = [
    *("", " ", "0", "-0", "-0.0", "-0e0", "+1", ".5", "1.", "01", " 1", "1_0", "1,5", "1e999", "1e-999", "\ud800"),
    *("nan", "-Infinity", "null", "true", "\N{ARABIC-INDIC DIGIT ONE}", None, True, False, 0, 0.25, [], {}),
]


@pytest.mark.parametrize("odd", ODD_SCORES, ids=ascii)
def test_scores_in_text_are_read_to_the_last_bit(odd):
    chance = random.Random(ascii(odd))
    for others in ([], [""], [chance.choice(ODD_SCORES)]):
        values = [*(number_text(chance) for _ in range(200)), odd, *others]
        sieve, expected = sieve_for(values), list(map(score_of, values))
        read = read_scores(values, "score", sieve).tolist()
        assert list(map(repr, read)) == [repr(math.nan if each is None else each) for each in expected]
        assert sieve.lost("unreadable_score") == [row for row, each in enumerate(expected) if each is None]


@pytest.mark.parametrize("usual", [["a", " b "], [7, -12, 2**70]])
@pytest.mark.parametrize(
    ("odd", "spelled", "reason"),
    [
        (5, "5", None),
        (5.0, "5", None),
        (True, "true", None),
        ("e\N{COMBINING ACUTE ACCENT}", "é", None),
        ("x" * MAX_LABEL_LENGTH, "x" * MAX_LABEL_LENGTH, None),
        ("x" * (MAX_LABEL_LENGTH + 1), None, "label_too_long"),
        (10**MAX_LABEL_LENGTH, None, "label_too_long"),
        (" ", None, "no_id"),
        (None, None, "no_id"),
        ([1], None, "invalid_label"),
    ],
    ids=range(10),
)
def test_an_id_is_spelled_alike_in_any_company(usual, odd, spelled, reason):
    sieve = sieve_for(values := [*usual, odd])
    assert read_ids(values, "id", "fields.id", sieve) == [*(str(each).strip() for each in usual), spelled]
    assert [each.reason for each in sieve.rejections] == ([reason] if reason else [])


@pytest.mark.parametrize("distinct", [2, 256, 257, 1000])
@pytest.mark.parametrize("kind", [int, str])
def test_names_past_what_a_byte_can_number(kind, distinct):
    values = [kind(number % distinct) for number in range(2000)]
    assert read_names(values, "actual", name_of, sieve_for(values)).tolist() == list(map(str, values))
