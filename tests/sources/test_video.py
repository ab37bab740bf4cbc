"""Tests of the `measure` graph on each kind of source, with a face whose left eye is closed."""

import shutil

import av
import cv2
import numpy as np
import pytest
from helpers.files import parse_float_column, read_csv_rows, read_manifest
from helpers.media import render_winking_face, write_clip
from PIL import Image
from scipy import stats

from hemiflow import Graph, HemiflowError

COMPARED_CHANNELS = ("eye_gap_left_mm", "eye_gap_right_mm", "brow_height_left_mm", "mouth_corner_x_right_mm")


def run_measure_graph(source, output_directory, **params):
    """Run the `measure` graph on `source`, and return the rows of frames.csv."""
    Graph.load("measure").run(source=source, out=output_directory, **params)
    return read_csv_rows(output_directory / "frames.csv")


@pytest.fixture
def measure_source(tmp_path):
    """Return a function that calls `run_measure_graph` with the output directories out0, out1, and so on."""
    output_directories = (tmp_path / f"out{index}" for index in range(99))
    return lambda source, **params: run_measure_graph(source, next(output_directories), **params)


@pytest.fixture(scope="module")
def reference_row(tmp_path_factory):
    """The last row of frames.csv for an upright, unmirrored SDR clip of the winking face."""
    directory = tmp_path_factory.mktemp("reference")
    return run_measure_graph(write_clip(directory / "a.mp4", [render_winking_face()] * 5), directory / "out")[
        -1
    ]


def assert_row_matches(row, reference_row, relative_tolerance=0.06):
    assert float(row["eye_gap_left_mm"]) < 2
    assert float(row["eye_gap_right_mm"]) > 7
    for name in COMPARED_CHANNELS:
        assert float(row[name]) == pytest.approx(float(reference_row[name]), rel=relative_tolerance, abs=0.7)


def test_measures_match_reference_for_rotated_clip(measure_source, reference_row, tmp_path):
    clip = write_clip(
        tmp_path / "a.mp4",
        [np.rot90(render_winking_face())] * 5,
        prepare=lambda _, stream: stream.set_display_rotation(-90),
    )
    assert_row_matches(measure_source(clip)[-1], reference_row)


def test_output_directory_is_reusable_after_flip_metadata_error(reference_row, tmp_path):
    clip = write_clip(
        tmp_path / "a.mp4",
        [render_winking_face()] * 5,
        prepare=lambda _, stream: stream.set_display_rotation(0, hflip=True),
    )
    with pytest.raises(HemiflowError, match="left and right are uncertain"):
        run_measure_graph(clip, tmp_path / "out")
    assert_row_matches(run_measure_graph(clip, tmp_path / "out", mirrored=True)[-1], reference_row)


def test_mirrored_setting_swaps_sides_and_is_noted_in_manifest(measure_source, reference_row, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [render_winking_face()[:, ::-1]] * 5)
    assert_row_matches(measure_source(clip, mirrored="true")[-1], reference_row)
    assert "flipped back" in read_manifest(tmp_path / "out0")["nodes"]["video"]["notes"]["sides"]
    assert float(measure_source(clip)[-1]["eye_gap_right_mm"]) < 2
    assert "taken to be unmirrored" in read_manifest(tmp_path / "out1")["nodes"]["video"]["notes"]["sides"]


def test_measures_match_reference_after_resolution_change(measure_source, reference_row, tmp_path):
    segments = [
        write_clip(tmp_path / f"{size[0]}.ts", [render_winking_face(size)] * 10)
        for size in ((480, 400), (864, 720))
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    assert_row_matches(measure_source(tmp_path / "both.ts")[-1], reference_row)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_measures_match_reference_for_hdr_clip(measure_source, reference_row, tmp_path, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (render_winking_face() / 255) ** 2.4 @ to_bt2020.T
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593
        signal = ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    else:
        scene = (nits / 1000) ** (1 / 1.2)
        signal = np.where(
            scene <= 1 / 12,
            np.sqrt(3 * scene),
            0.1788 * np.log(np.maximum(12 * scene - 0.2847, 1e-9)) + 0.5599,
        )

    def set_color_metadata(_, stream):
        codec_context = stream.codec_context
        codec_context.colorspace, codec_context.color_primaries, codec_context.color_trc = 9, 9, transfer

    def convert_frame(frame):
        frame = frame.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1)
        frame.color_primaries, frame.color_trc = 9, transfer
        return frame

    clip = write_clip(
        tmp_path / "a.mov",
        [np.uint8(signal * 255 + 0.5)] * 5,
        codec="libx265",
        pix_fmt="yuv420p10le",
        prepare=set_color_metadata,
        transform_frame=convert_frame,
        options={"x265-params": "log-level=none:bframes=0"},
    )
    frame = next(iter(Graph().add("v", "video", uri=clip).stream("v")))
    assert np.abs(frame.rgb().astype(int) - render_winking_face()).mean() < 5
    assert_row_matches(measure_source(clip)[-1], reference_row)


def save_with_orientation(image, path, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(image).save(path, exif=exif, **({"quality": 95} if path.suffix == ".JPG" else {}))
    return path


def test_photos_are_measured_independently_in_each_format(measure_source, reference_row, tmp_path):
    directory = tmp_path / "photos"
    directory.mkdir()
    photo = Image.fromarray(render_winking_face())
    for orientation, quarter_turns in {3: 2, 6: 1, 8: 3}.items():
        save_with_orientation(
            np.rot90(render_winking_face(), quarter_turns),
            directory / f"rotated {orientation}.JPG",
            orientation,
        )
    photo.convert("L").save(directory / "grey.png")
    Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 257).save(directory / "deep.png")
    photo.convert("CMYK").save(directory / "=print.jpeg", quality=95)
    alpha = np.zeros(render_winking_face().shape[:2], np.uint8)
    alpha[:, 60:-60] = 255
    Image.fromarray(np.dstack([render_winking_face(), alpha])).save(directory / "clear.png")
    Image.fromarray(cv2.resize(render_winking_face(), (7590, 6325), interpolation=cv2.INTER_CUBIC)).save(
        directory / "huge.jpg"
    )
    (directory / "notes.txt").write_text("not a photo")
    (directory / "._grey.png").write_text("AppleDouble metadata")
    rows = measure_source(directory, landmarks=True)
    assert [row["file"] for row in rows][:5] == [
        "'=print.jpeg",
        "clear.png",
        "deep.png",
        "grey.png",
        "huge.jpg",
    ]
    assert len(rows) == 8
    for row in rows:
        assert_row_matches(row, reference_row, relative_tolerance=0.1)
    nose_x = parse_float_column(read_csv_rows(tmp_path / "out0/landmarks.csv"), "x_30")
    assert nose_x[4] == pytest.approx(nose_x[3] * 7590 / 480, rel=0.01)
    assert measure_source(directory / "grey.png")[0] == rows[3] | {"time_s": "0"}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_photo_matches_opencv_for_each_exif_orientation(tmp_path, orientation, suffix):
    path = save_with_orientation(render_winking_face(), tmp_path / f"a{suffix}", orientation)
    if orientation in (2, 4, 5, 7):
        with pytest.raises(HemiflowError, match="mirrored=true"):
            Graph().add("p", "photos", path=path).run()
    [frame] = Graph().add("p", "photos", path=path, mirrored=False).stream("p")
    expected_bgr = cv2.imread(
        str(save_with_orientation(render_winking_face(), tmp_path / "b.png", orientation))
    )
    np.testing.assert_array_equal(frame.rgb(), expected_bgr[..., ::-1])


def test_animated_image_is_rejected(measure_source, tmp_path):
    Image.fromarray(render_winking_face()).save(
        tmp_path / "a.webp", append_images=[Image.new("RGB", (480, 400))], save_all=True
    )
    with pytest.raises(HemiflowError, match="animation"):
        measure_source(tmp_path / "a.webp")


def test_corrupt_photo_is_reported_and_other_photos_are_measured(tmp_path):
    Image.fromarray(render_winking_face()).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:9000])
    shutil.copy(tmp_path / "a.png", tmp_path / "c.png")
    with pytest.raises(HemiflowError, match=r"(?s)1 of 3 photos.*b\.png"):
        run_measure_graph(tmp_path, tmp_path / "out")
    assert [row["face"] for row in read_csv_rows(tmp_path / "out/frames.csv")] == ["1", "0", "1"]
    assert read_manifest(tmp_path / "out")["status"] == "partial"


def test_cells_are_empty_without_face_and_tracking_resumes(measure_source, reference_row, tmp_path):
    rows = measure_source(
        write_clip(
            tmp_path / "a.mp4",
            [render_winking_face()] * 4 + [render_winking_face() * 0 + 90] * 4 + [render_winking_face()] * 12,
        ),
        landmarks=True,
    )
    assert [row["face"] for row in rows[:8]] == ["1"] * 4 + ["0"] * 4
    assert {value for name, value in rows[5].items() if "left" in name or "right" in name} == {""}
    assert set(read_csv_rows(tmp_path / "out0/landmarks.csv")[5].values()) == {rows[5]["time_s"], ""}
    assert_row_matches(rows[-1], reference_row)


def test_tracker_stays_on_subject_when_larger_face_appears(measure_source, tmp_path):
    subject_image = np.full((560, 1120, 3), 170, np.uint8)
    subject_image[80:480, :480] = render_winking_face()
    two_person_image = subject_image.copy()
    two_person_image[:, 480:] = render_winking_face((640, 560), seed=3)[:, ::-1]
    rows = measure_source(write_clip(tmp_path / "a.mp4", [subject_image] * 5 + [two_person_image] * 15))
    assert (parse_float_column(rows, "eye_gap_left_mm") < 2).all()


def test_landmark_table_preserves_sides_unless_mirrored(measure_source, tmp_path):
    measure_source(write_clip(tmp_path / "a.mp4", [render_winking_face()] * 3), landmarks=True)
    table_path = tmp_path / "out0/landmarks.csv"
    unmirrored_row, mirrored_row = (
        measure_source(table_path)[-1],
        measure_source(table_path, mirrored=True)[-1],
    )
    assert float(unmirrored_row["eye_gap_left_mm"]) < 2
    assert float(unmirrored_row["eye_gap_right_mm"]) > 6
    assert float(mirrored_row["eye_gap_left_mm"]) == pytest.approx(
        float(unmirrored_row["eye_gap_right_mm"]), abs=1e-3
    )
    with pytest.raises(HemiflowError, match='expects frames, but "video" outputs faces'):
        measure_source(table_path, video=True)
    header, *lines = table_path.read_text().splitlines()
    table_path.write_text(
        "\n".join([f"face_id,{header}", *(f"{index % 2},{line}" for index, line in enumerate(lines))])
    )
    with pytest.raises(HemiflowError, match="second person"):
        measure_source(table_path)


def test_windows_csv_equals_scipy_on_the_valid_frames(measure_source, tmp_path):
    frames = measure_source("simulated:side=right,movements=rest,turn_left,smile,rate=10")
    times, values = parse_float_column(frames, "time_s"), parse_float_column(frames, "mouth_corner_y_left_mm")
    windows = read_csv_rows(tmp_path / "out0/windows.csv")
    assert parse_float_column(windows, "time_s").tolist() == list(range(1, 10))
    for end_s, row in enumerate(windows, 1):
        window_values = values[
            (end_s - 5 < times) & (times <= end_s) & (parse_float_column(frames, "valid") == 1)
        ]
        expected = [
            window_values.mean(),
            window_values.std(),
            window_values.max(),
            np.sqrt(np.mean(window_values**2)),
            stats.skew(window_values),
            stats.kurtosis(window_values),
        ]
        actual = [
            float(row[f"mouth_corner_y_left_mm_{stat}"])
            for stat in ("mean", "std", "max", "rms", "skewness", "kurtosis")
        ]
        assert actual == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("simulated:sid=left", 'Did you mean "side"'),
        ("simulated:strength=2", "less than or equal to 1"),
        ("", "at least 1"),
        ("me:secret@camera.test/a", r'"\*\*\*@camera'),
        ("nowhere.mp4", "does not exist"),
        ("ftp://me:secret@camera.test/a", r"ftp://\*\*\*@camera"),
    ],
)
def test_check_rejects_invalid_source(source, message):
    with pytest.raises(HemiflowError, match=message):
        Graph.load("measure").check(source=source)


def test_measure_writes_one_row_per_frame_for_real_clips(measure_source, shared_data):
    for clip in sorted((shared_data / "clips").iterdir()):
        with av.open(clip) as container:
            expected_count = sum(1 for _ in container.decode(video=0))
        rows = measure_source(clip)
        assert len(rows) == expected_count, clip.name
        assert parse_float_column(rows, "face").any() == (clip.name != "no-face.mp4"), clip.name


def test_measure_writes_plausible_rows_for_real_landmark_tables(measure_source, shared_data):
    for name, expected_count in {
        "landmarks/healthy-photos.csv": 80,
        "landmarks/palsy-photos.csv": 203,
        "openface/frown.csv": 158,
    }.items():
        rows = measure_source(shared_data / name)
        assert len(rows) == expected_count
        assert 20 < np.nanmedian(parse_float_column(rows, "mouth_corner_x_left_mm")) < 35


def test_face_mesh_v2_blendshapes_use_subject_sides(measure_source, reference_row, tmp_path, shared_data):
    rows = measure_source(
        write_clip(tmp_path / "a.mp4", [render_winking_face()] * 3),
        model=shared_data / "models/face_landmarker.task",
    )
    assert_row_matches(rows[-1], reference_row, relative_tolerance=0.15)
    scores = read_csv_rows(tmp_path / "out0/blendshapes.csv")[-1]
    assert len(scores) == 1 + 52
    assert float(scores["eyeBlinkLeft"]) > float(scores["eyeBlinkRight"])
