from hypothesis import given
from hypothesis import strategies as st

from morphstore import hashing

names = st.text('astz}0"é', max_size=4).filter(lambda name: name != "t")
values = st.none() | st.integers() | st.text(max_size=3) | st.dictionaries(st.just("t"), st.just(0))


@given(st.dictionaries(names, values), values)
def test_a_template_gives_the_digest_of_the_whole_record(record, value):
    whole = hashing.digest(record | {"t": value})
    assert hashing.digests([hashing.template(record, "t")], value) == [whole]
