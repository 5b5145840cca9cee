from unittest.mock import Mock

from partgraph.core.arrays import kernel
from partgraph.pipeline.engine.workers import compilation_notice


def test_a_kernel_runs_where_numba_can_write_no_cache(monkeypatch):
    unwritable = Mock(side_effect=PermissionError)
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", unwritable)

    @kernel
    def double(number):
        return 2 * number

    with compilation_notice(progress := Mock()):
        assert double(4) == 8
    assert "NUMBA_CACHE_DIR" in progress.say.call_args.args[0]
