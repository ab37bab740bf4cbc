"""Test clips for the accuracy checks. Derived clips are cached in a work directory."""

from dataclasses import dataclass, replace
from pathlib import Path

from clips import FPS, ExaminationClip, make_clip_from_stills, read_frames, write_clip
from portraits import Portrait

from hemiflow.face.simulation.expression import Pose
from hemiflow.face.simulation.script import evaluate_smoothstep, examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject

SIDES = ("left", "right")
MOVEMENTS = ("eye_closure", "brow_raise", "smile")
STRENGTHS = (0, 0.25, 0.5, 0.75, 1)
SEEDS = range(6)

# Frame indices, labeled by a model, of subjects who are not in half-still/.
LABELED_FRAMES_BY_CLIP = {
    "clips/expressions-d3.mp4": {"rest": 0, "eye_closure": 58, "brow_raise": 336},
    "clips/smile.mp4": {"rest": 0, "eye_closure": 26, "smile": 43},
    "clips/hand-over-face.mp4": {"rest": 0, "smile": 453},
    "clips/talking-bbaf2n.mpg": {"rest": 0, "eye_closure": 43},
    "clips/talking-lbax4n.mpg": {"rest": 0, "eye_closure": 28},
    "openface/frown.mp4": {"rest": 0, "eye_closure": 3},
}
CLIPS_STARTING_AT_REST = (
    *(f"clips/expressions-{name}.mp4" for name in ("d0", "d3", "d9", "d14", "d19")),
    *(f"clips/talking-{name}.mpg" for name in ("bbaf2n", "lbax4n", "lwbsza", "swiz3n")),
    *("clips/smile.mp4", "clips/rest-1080p.mp4", "openface/frown.mp4"),
)
HEAD_TURN_CLIPS = ("clips/expressions-d3.mp4", "clips/expressions-d9.mp4", "clips/hand-over-face.mp4")
WARPS = {
    "brow 1.5": (Portrait.raise_brow, 1.5),
    "brow 5": (Portrait.raise_brow, 5),
    "corner 1.5": (Portrait.raise_mouth_corner, 1.5),
    "corner 5": (Portrait.raise_mouth_corner, 5),
    "lid 3": (Portrait.lower_eyelid, 3),
}


@dataclass(frozen=True)
class CaseFactory:
    """Loads clips from `data_directory`, and generates derived and simulated clips in `work_directory`."""

    data_directory: Path
    work_directory: Path

    def iter_half_still_clips(self):
        """Yield each subject's half-still examinations, keyed by immobile side: "left", "right" or "none"."""
        directory = self.data_directory / "half-still"
        for steps_path in sorted(directory.glob("*-steps.csv")):
            subject_name = steps_path.name.removesuffix("-steps.csv")
            yield {
                side: ExaminationClip.from_files(directory / f"{subject_name}-still-{side}.mp4", steps_path)
                for side in (*SIDES, "none")
            }

    def iter_composite_clips(self):
        """Yield composite examinations of other subjects, keyed as in `iter_half_still_clips`."""
        for clip_name in LABELED_FRAMES_BY_CLIP:
            yield {side: self._make_composite_clip(clip_name, side) for side in (*SIDES, "none")}

    def iter_warped_clips(self):
        """Yield (side, clip) for each resting face and side, with one step for each of `WARPS`."""
        for clip_name in CLIPS_STARTING_AT_REST:
            for side in SIDES:
                yield side, self._make_warped_clip(clip_name, side)

    def write_mirrored_clip(self, path):
        """Write a horizontally mirrored copy of the clip at `path`, and return the copy's path."""
        mirrored_images = (frame.rgb()[:, ::-1] for frame in read_frames(path))
        return write_clip(self.work_directory / f"mirrored-{path.stem}.mp4", mirrored_images, crf=12)

    def simulate_examination(self, seed, strength):
        """Return the weak side, clip and ground-truth `Simulation` of subject `seed` with `strength` (0 to 1)."""
        subject = Subject(SIDES[seed % 2], strength, seed, blinking=False)
        simulation = Simulation(subject, examination(("rest", *MOVEMENTS), step_s=1))
        images = (simulation.frame(index / FPS).rgb() for index in range(round(simulation.duration * FPS)))
        steps = {step.movement: (step.start_s, step.end_s) for step in simulation.steps}
        path = write_clip(self.work_directory / f"simulated-{seed}-{strength}.mp4", images)
        return subject.side, ExaminationClip(path, steps), simulation

    def simulate_posture_change(self, seed):
        """Return the immobile side and the clip of subject `seed`, whose head pose is offset for the first 0.6 s."""
        subject = Subject(SIDES[seed % 2], 0, seed, blinking=False)
        steps = examination(("rest", "rest", *MOVEMENTS), step_s=1)
        simulation = Simulation(subject, steps)

        def render_image(time_s):
            pose, offset_weight = simulation.compute_pose(time_s), 1 - evaluate_smoothstep(time_s, 0.2, 0.6)
            pose = replace(pose, yaw=pose.yaw + 6 * offset_weight, pitch=pose.pitch - 10 * offset_weight)
            return simulation.renderer.picture(simulation.compute_expression(time_s), pose)

        images = (render_image(index / FPS) for index in range(round(simulation.duration * FPS)))
        path = write_clip(self.work_directory / f"simulated-{seed}-posture.mp4", images)
        return subject.side, ExaminationClip(
            path, {step.movement: (step.start_s, step.end_s) for step in steps}
        )

    def simulate_stills(self, name, seed, stills):
        """Return the clip `name`, in which subject `seed` holds each of `stills`.

        `stills` maps step names to the arguments of `Renderer.picture`, starting with rest.
        """
        renderer = Simulation(Subject(seed=seed)).renderer
        path = self.work_directory / f"simulated-{seed}-{name}.mp4"
        return make_clip_from_stills(
            path, stills, lambda: [renderer.picture(*still) for still in stills.values()]
        )

    def simulate_head_turn(self, seed):
        """Return a clip of healthy subject `seed` at a yaw of 0, 15 and -15 degrees, for 1 s each."""
        subject = Subject("none", seed=seed)
        renderer, rest_expression = Simulation(subject).renderer, subject.expression()
        yaws_deg = (
            [0] * FPS
            + [min(15, 3 * index) for index in range(FPS)]
            + [max(-15, 15 - 5 * index) for index in range(FPS)]
        )
        images = (renderer.picture(rest_expression, Pose(yaw=yaw_deg)) for yaw_deg in yaws_deg)
        path = write_clip(self.work_directory / f"simulated-{seed}-turn.mp4", images)
        return ExaminationClip(path, {"rest": (0, 1), "left": (1, 2), "right": (2, 3)})

    def _make_composite_clip(self, clip_name, still_side):
        """Return an examination of the labeled frames of `clip_name`, with `still_side` fixed at rest."""
        frame_indices = LABELED_FRAMES_BY_CLIP[clip_name]

        def make_stills():
            rest_portrait = Portrait.from_clip(self.data_directory, clip_name, frame_indices["rest"])
            movement_portraits = [
                Portrait.from_clip(self.data_directory, clip_name, index, rest_portrait)
                for index in list(frame_indices.values())[1:]
            ]
            return [
                rest_portrait.image,
                *(rest_portrait.composite_halves(portrait, still_side) for portrait in movement_portraits),
            ]

        return make_clip_from_stills(
            self.work_directory / f"{Path(clip_name).stem}-still-{still_side}.mp4", frame_indices, make_stills
        )

    def _make_warped_clip(self, clip_name, side):
        """Return a clip that applies each of `WARPS` to `side` of the first frame of `clip_name`."""

        def make_stills():
            rest_portrait = Portrait.from_clip(self.data_directory, clip_name, 0)
            return [
                rest_portrait.image,
                *(warp(rest_portrait, side, shift_mm) for warp, shift_mm in WARPS.values()),
            ]

        path = self.work_directory / f"{Path(clip_name).stem}-warped-{side}.mp4"
        return make_clip_from_stills(path, ("rest", *WARPS), make_stills, step_s=2 / 3)
