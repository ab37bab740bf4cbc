"""The `photos` source: still images as frames."""

from collections.abc import Iterator

import numpy as np

from hemiflow.engine.config.settings import FilePath
from hemiflow.engine.errors import InputError, SettingError, TruncatedInputError
from hemiflow.engine.items import Gap
from hemiflow.engine.streams import Stream
from hemiflow.media.frame import Frame
from hemiflow.sources.base import ImageSource, check_path_exists

PHOTO_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
}


class PhotoSource(ImageSource):
    """Reads a photo, or a directory of photos in name order at 0, 1, 2, ... seconds. Each is measured independently."""

    read_ahead = 2

    path: FilePath
    """A JPEG, PNG, HEIC, AVIF, WebP, TIFF or BMP file, or a directory of such files."""

    def connect(self) -> Stream:
        check_path_exists(self.path)
        self._paths = visible_paths = [self.path]
        if self.path.is_dir():
            visible_paths = [path for path in self.path.iterdir() if not path.name.startswith(".")]
            self._paths = sorted(path for path in visible_paths if path.suffix.lower() in PHOTO_SUFFIXES)
        self._skipped_count = len(visible_paths) - len(self._paths)
        if not self._paths:
            raise SettingError(
                f'reads the directory "{self.path}", which contains no photos.',
                at=["path"],
                hint="For a video, specify the path of the file.",
            )
        return Stream(
            Frame, still_names={index + self.offset: path.name for index, path in enumerate(self._paths)}
        )

    def items(self) -> Iterator[Frame | Gap]:
        from hemiflow.media.photo import read_photo

        error_messages = []
        for index, path in enumerate(self._paths):
            if index:
                yield Gap(float(index), "next photo")
            try:
                yield read_photo(path, float(index), self.mirrored)
            except InputError as error:
                if len(self._paths) == 1:
                    raise
                # A blank placeholder frame preserves the one-to-one mapping of output rows to files.
                error_messages.append(str(error))
                yield Frame.from_rgb(float(index), np.zeros((16, 16, 3), np.uint8))
        if error_messages:
            summary = f"{len(error_messages)} of {len(self._paths)} photos could not be read, and their rows are empty:"
            raise TruncatedInputError("\n".join([summary, *error_messages]))

    def notes(self) -> dict[str, str]:
        skipped_note = f"Only photos were read: {self._skipped_count} other files or folders were left out."
        return super().notes() | ({"skipped": skipped_note} if self._skipped_count else {})

    def length(self) -> float:
        return len(self._paths)
