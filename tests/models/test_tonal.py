"""Key names, MUSACT, and the priors over the period that are made of them."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayespitch.inference import estimate_sequence
from bayespitch.models import load_spec
from bayespitch.models.beliefs import Belief
from bayespitch.models.keys import KEYS, indicator, key_number
from bayespitch.models.loading import spec_from_toml
from bayespitch.models.musact import CHORDS, KEY_UNITS, WIRED
from bayespitch.stimuli import harmonic_complex

FIFTHS = 7 * np.arange(12) % 12


def hz(midi):
    return 440 * 2 ** ((np.asarray(midi) - 69) / 12)


def with_period(**keys):
    return load_spec("several").edit(period={"min_hz": hz(47.5), "max_hz": hz(83.5)} | keys)


def class_shares(spec):
    """By drawing from the prior's quantiles, which do not use its class weights."""
    f0_hz = 1 / spec.period_prior.quantile((np.arange(20_000) + 0.5) / 20_000)
    return np.bincount(np.rint(69 + 12 * np.log2(f0_hz / 440)).astype(int) % 12, None, 12) / 20_000


def test_keys_are_numbered_as_mir_eval_does():
    from mir_eval.key import split_key_string

    for number, name in enumerate(KEYS):
        assert split_key_string(name) == (number % 12, ["major", "minor"][number // 12])
        assert key_number(name) == number
    assert key_number("g♭ Minor") == key_number("F# minor")
    assert key_number("bb minor") == key_number("A# minor") != key_number("b minor")


def test_a_major_chord_gives_the_activations_that_were_worked_out_apart():
    (found,) = WIRED.hear([indicator([0, 4, 7])])
    chords = [248, 215, 187, 182, 169, 148, 147, 156, 183, 198, 199, 220]
    keys = [294, 282, 252, 229, 212, 199, 193, 209, 235, 256, 270, 287]
    assert 1000 * found[CHORDS][FIFTHS] == pytest.approx(chords, abs=0.6)
    assert 1000 * found[KEY_UNITS][FIFTHS] == pytest.approx(keys, abs=0.6)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.sets(st.integers(0, 11), max_size=4), min_size=1, max_size=5), st.integers(1, 11)
)
def test_activation_moves_with_the_music_and_decays_in_a_rest(events, shift):
    tones = np.array([indicator(list(event)) for event in [*events, []]])
    found, moved = WIRED.hear(tones), WIRED.hear(np.roll(tones, shift, axis=1))
    assert np.roll(found.reshape(-1, 4, 12), shift, axis=2).ravel() == pytest.approx(moved.ravel())
    assert found[-1] == pytest.approx(0.96 * found[-2])


def test_a_key_gives_the_notes_outside_it_their_share():
    spec = with_period(prior="key", key="a♭ major", p_out_of_key=0.2, width_cents=10.0)
    shares = class_shares(spec)
    assert shares[[9, 11, 2, 4, 6]].sum() == pytest.approx(0.2, abs=0.003)
    assert shares.argmax() == 8
    assert spec_from_toml(spec.to_toml()).period == spec.period
    assert spec.edit(period={"prior": "uniform"}).period.prior == "uniform"


@pytest.mark.parametrize("keys", [{}, {"key": "H major"}, {"key": "C"}, {"key": 3}])
def test_a_key_that_is_not_one_is_refused(keys):
    with pytest.raises(ValueError, match="key"):
        with_period(prior="key", **keys)


def test_the_tuning_of_a_key_may_be_a_variable():
    with pm.Model() as model:
        spec = with_period(prior="key", key="C major", tuning_cents=pm.Uniform("cents", -50, 50))
        spec.period_prior.declare()
    logp = model.compile_fn(model.logp(jacobian=False, vars=[model["period"]]), mode="FAST_COMPILE")
    period = model.rvs_to_transforms[model["period"]].forward(1 / hz(60.3)).eval()
    sharp, even = (
        logp({"cents_interval__": x, "period_interval__": period}) for x in (np.log(4), 0.0)
    )
    assert sharp - even == pytest.approx(0.5, abs=0.1)  # at the bell's top, and one SD from it


def test_musact_expects_the_scale_of_what_it_heard_and_forgets_it():
    spec = with_period(prior="musact", width_cents=10.0)
    memory, every = spec.period.memory(), Belief(np.log(hz(range(60, 72))), *np.ones((2, 12)))
    for midi in (62, 66, 69, 74, 67, 64, 69, 62):
        memory = memory.after(Belief.sure(hz(midi)))
    expected = memory.weighed(every).chances
    assert expected[[2, 4, 7, 9, 11]].min() > 2 * expected[[3, 5, 8, 10]].max()
    assert class_shares(spec.edit(period=memory.as_settings())) == pytest.approx(
        expected, abs=0.003
    )
    assert memory.later(120).weighed(every).chances == pytest.approx(np.full(12, 1 / 12), abs=1e-3)


def test_a_sequence_sets_musact_by_what_was_heard():
    sounds = [harmonic_complex(hz(midi), range(1, 6), 0.05, 16000) for midi in (62, 66, 69, 67)]
    results = estimate_sequence(sounds, 16000, with_period(prior="musact"))
    assert np.array(results[-1].spec.period.activations)[KEY_UNITS].argmax() == 2
    assert [round(one.p_rise) for one in results[1:]] == [1, 1, 0]


def test_a_new_kind_drops_only_the_keys_that_it_could_not_take():
    spec = with_period(prior="key", key="C major").edit(background={"floor_db": -9.0})
    edited = spec.edit(period={"prior": "musact"}, background={"kind": "white"})
    assert (edited.period.min_hz, edited.background.floor_db) == (spec.period.min_hz, -9)
