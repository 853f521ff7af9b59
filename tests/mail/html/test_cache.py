from spamnb.mail.html.cache import SourceCache


def test_source_is_parsed_once():
    sources = []
    cache = SourceCache(lambda source: sources.append(source) or len(source))
    assert ([cache["ab"], cache["c"], cache["ab"]], sources) == ([2, 1, 2], ["ab", "c"])


def test_total_key_length_is_bounded():
    cache = SourceCache(len, max_size=10_000)
    for length in range(1000, 1100):
        assert cache["x" * length] == length
        assert sum(map(len, cache)) <= 10_000
