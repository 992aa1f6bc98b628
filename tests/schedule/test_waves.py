"""How stream-K divides the last wave, against counting every step."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from layoutc.ir import Block, Builder
from layoutc.rewrite.scalars import Scalars
from layoutc_passes.stream_k.waves import Waves


@given(st.integers(1, 140), st.integers(0, 300), st.integers(0, 100), st.booleans())
def test_every_step_of_every_tile_is_run_once(sms, tiles, steps, weighs):
    do = Scalars(Builder.at_end(Block()))
    division = Waves(sms, 128 * 128, 1 << 24, weighs).divide(do(tiles), do(steps))
    whole, rest, segments, share = (number.known for number in division)
    done = Counter((tile, step) for tile in range(whole) for step in range(steps))
    for slot in range(rest * segments):
        segment, tile = divmod(slot, rest)
        own = range(segment * share, min((segment + 1) * share, steps))
        assert own
        done.update((whole + tile, step) for step in own)
    assert done == Counter((tile, step) for tile in range(tiles) for step in range(steps))
    assert whole + rest == tiles
    assert rest * segments <= sms, "the workspace has a slot for each multiprocessor"
    assert rest <= sms // 2, "the second kernel has that many programs"
    assert segments or not rest, "a tile's epilogue runs even if it has no steps"
