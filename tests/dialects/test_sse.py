import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.wire.sse import EventSplitter


def split(*pieces):
    splitter = EventSplitter()
    return [event for piece in pieces for event in splitter.feed(piece)] + splitter.close()


@pytest.mark.parametrize(
    ("data", "events"),
    [
        (b"event: a\ndata: 1\n\n: comment\n\ndata:2\r\n\r\n", [b"1", b"2"]),
        (b"data: [1,\nid: 7\n: note\ndata: 2]\n\n", [b"[1,\n2]"]),
        (b"data: 1\r\rdata: 2\r\ndata: 3\r", [b"1", b"2\n3"]),
        (b"data:\ndata: 1\n\n", [b"1"]),
        (b"data: \n\ndata:\nid: 1\n\n\n\ndata: 1", [b"1"]),
        (b": data: 1\n\nmetadata: 2\n\n", []),
        (b"\xef\xbb\xbfdata: 1\n\n", [b"1"]),
        ('data: "ç\u2028data: x"\n\n'.encode(), ['"ç\u2028data: x"'.encode()]),
    ],
)
def test_framing(data, events):
    assert split(data) == events
    assert split(*(bytes([byte]) for byte in data)) == events


def test_event_is_given_as_soon_as_it_ends():
    assert EventSplitter().feed(b"data: 1\r\n\r\ndata: 2") == [b"1"]


@given(st.lists(st.sampled_from([b"data:", b"da", b"ta: ", b"\n", b"\r", b"\r\n", b"\n\n", b"x", b" ", b":", b""])))
def test_pieces_make_no_difference(pieces):
    assert split(*pieces) == split(b"".join(pieces))
