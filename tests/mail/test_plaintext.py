import base64
import binascii

import pytest

from tests.mail.builders import parse_entity

BINARY_DATA = bytes(range(256))
ARMOUR = base64.encodebytes(BINARY_DATA).decode()
UUENCODED = "".join(binascii.b2a_uu(BINARY_DATA[n : n + 45]).decode() for n in range(0, 256, 45))


@pytest.mark.parametrize("quote", ["", "> "])
def test_armour_lines_are_removed_and_prose_is_kept(quote):
    block = f"-----BEGIN PGP MESSAGE-----\nwin a\nprize\n\n{ARMOUR}=Ab+d\n-----END PGP MESSAGE-----"
    text = parse_entity("text/plain\n\n" + block.replace("\n", "\n" + quote)).text
    words = text.replace("-", " ").replace(">", " ").split()
    assert words == "BEGIN PGP MESSAGE win a prize END PGP MESSAGE".split()


def test_uuencoded_lines_are_removed():
    text = parse_entity(f"text/plain\n\nsee\nbegin 644 a.bin\n{UUENCODED}`\nend\nbye").text
    assert text.split() == "see begin 644 a.bin ` end bye".split()


def test_flowed_lines_join_only_at_the_same_quote_depth():
    text = parse_entity(
        "text/plain; format=Flowed; DelSp=Yes\n\n> ca \n> sino \nre \n ply\n-- \nme"
    ).text
    assert text == "> casino \nreply\n-- \nme"
