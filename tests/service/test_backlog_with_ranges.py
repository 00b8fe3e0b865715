from monitor.service.pace import Backlog
from monitor.status import SourceStatus


def test_records_written_just_before_the_start_hide_the_present_only_if_asked():
    just_before, just_after = SourceStatus(behind_since=995.0), SourceStatus(behind_since=1000.5)
    assert not Backlog().hides_present(just_before, 1001)
    assert Backlog(hidden_until=1000).hides_present(just_before, 1001)
    assert not Backlog(hidden_until=1000).hides_present(just_after, 1001)
    assert not Backlog(hidden_until=1000).hides_present(SourceStatus(), 1001)
