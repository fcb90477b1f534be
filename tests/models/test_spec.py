import pytest

from bayespitch.models import load_spec
from bayespitch.models.loading import PRESETS, spec_from_toml


@pytest.mark.parametrize("name", PRESETS)
def test_a_resolved_spec_reads_back_whole(name):
    assert spec_from_toml(load_spec(name).to_toml()) == load_spec(name)


def test_the_thesis_presets_differ_only_in_the_coupling():
    edited = load_spec("uncoupled").edit(name="coupled", impulse_response={"centroid_scale": 56.8})
    assert edited == load_spec("coupled")


def test_files_extend_one_another_from_their_own_folder(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "natural"\n[ear]\nchannels = 30\nnoise_sd = 1')
    (tmp_path / "mine.toml").write_bytes(
        b'\xef\xbb\xbfextends = "base.toml"\r\n[ear]\r\nchannels = 40'
    )
    spec = load_spec(tmp_path / "mine.toml")
    assert (spec.name, spec.ear.channels, spec.ear.noise_sd) == ("mine", 40, 1.0)
    assert spec.background.kind == "coloured"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ear]\nchanels = 3", "unknown key 'ear.chanels'; did you mean 'channels'"),
        ("[sound]\nmin_hz = 3", "did you mean 'period.min_hz'"),
        ("[eer]\nchannels = 3", "did you mean 'ear'"),
        ("[ear]\nchannels = 'many'", "ear.channels = 'many': should be a valid integer"),
        ("[ear]\nnoise_sd = -1", "ear.noise_sd = -1: should be greater than or equal to 0.0001"),
        ("[ear]\nnoise_sd = nan", "ear.noise_sd"),
        ("[ear]\nnoise_sd = true", "ear.noise_sd"),
        ("[sound]\nsnr_db = []", "sound.snr_db"),
        ("[period]\nmin_hz = 9000", "must be below max_hz"),
        ("[period]\nmin_hz = 0.001", "must be at least 8"),
        ("extends = 'cupled'", "did you mean 'coupled'"),
        ("extends = 'bad.toml'", "leads back to itself"),
        ("[ear", "not valid TOML"),
    ],
)
def test_a_bad_spec_is_refused_with_its_file_and_key(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ValueError, match=f"bad.toml: .*{message}"):
        load_spec(tmp_path / "bad.toml")
