from threadpoolctl import threadpool_limits

from kbground.retrieval.threads import _blas, one_blas_thread


def test_the_limit_lasts_until_the_last_user_leaves_in_any_order():
    def counts():
        return {library["num_threads"] for library in _blas().info()}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        before = counts()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() <= {1}
        second.__exit__(None, None, None)
        assert counts() == before
