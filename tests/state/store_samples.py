"""Stores the samples of the present state and summary formats: `python -m tests.state.store_samples`.

Each stands for what users have, and is never made again.
"""

from tests.state.features import store_states, store_summaries
from tests.state.formats import store_state

if __name__ == "__main__":
    store_state()
    store_states()
    store_summaries()
