import numpy as np
import pytest

from spamnb import token_flags
from spamnb.sparse.coordinates import build_matrix, pack_occurrences
from spamnb.token_flags import KINDS, POSITIONS, UNKNOWN, encode_positions, make_start_flags

EXACT_POSITIONS = np.arange(2000)


def test_flags_increase_with_position_and_differ_from_unknown():
    flags = encode_positions(EXACT_POSITIONS)
    assert (flags != UNKNOWN).all()
    assert (np.diff(flags.astype(int)) >= 0).all()


def test_positions_are_rounded_down_by_at_most_a_fifth():
    decoded = POSITIONS[encode_positions(EXACT_POSITIONS)]
    assert (decoded <= EXACT_POSITIONS).all()
    assert (decoded >= 0.8 * EXACT_POSITIONS).all()


def test_positions_saturate_at_1735():
    assert POSITIONS[encode_positions(np.array([10**7]))] == 1735


def test_unknown_and_start_flags_have_position_zero():
    assert POSITIONS[UNKNOWN] == 0
    assert POSITIONS[make_start_flags(3)].tolist() == [0, 0, 0]


@pytest.mark.parametrize("kind_name", ["WORD", "PAIR", "TAGGED", "SUBWORD", "NON_LATIN"])
def test_kind_and_position_are_independent(kind_name):
    kind, flags = getattr(token_flags, kind_name), encode_positions(EXACT_POSITIONS)
    assert (KINDS[flags | kind] == kind).all()
    assert (POSITIONS[flags | kind] == POSITIONS[flags]).all()


@pytest.mark.parametrize("kind_name", ["WORD", "PAIR", "NON_LATIN"])
def test_merged_flags_have_the_first_position_and_the_last_tail_mark(kind_name):
    kind = getattr(token_flags, kind_name)
    first, last = (encode_positions(np.array([position] * 2)) | kind for position in (3, 500))
    flags = np.array([first[0], token_flags.TAIL_FLAGS[last[0]], last[1], first[1]])
    packed = pack_occurrences(0, np.array([0, 0, 1, 1]), np.zeros(4, np.uint64), flags)
    merged = build_matrix([packed], 2, is_bag=False)[0].flags
    assert token_flags.IS_IN_TAIL[merged].tolist() == [True, False]
    assert (KINDS[merged].tolist(), POSITIONS[merged].tolist()) == ([kind] * 2, [3, 3])
