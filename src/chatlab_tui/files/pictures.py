"""Checking a picture, and scaling it down."""

import io
import warnings

from PIL import ExifTags, Image, ImageOps

from chatlab_tui.core.attachments import PictureFormat
from chatlab_tui.core.errors import InputError

MAX_PIXELS = 150_000_000
_READ_FORMATS = (
    "PNG",
    "JPEG",
    "WEBP",
    "GIF",
    "BMP",
    "TIFF",
    "AVIF",
)  # not EPS, for which Pillow runs Ghostscript
_SENT_FORMATS: dict[str | None, PictureFormat] = {"PNG": "png", "JPEG": "jpeg", "WEBP": "webp"}
_TOO_LARGE = f"this picture has more than the limit of {MAX_PIXELS // 10**6} megapixels."

warnings.filterwarnings("ignore", module=r"PIL\b")  # they would be drawn over the conversation


def _decoded(data: bytes, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """Return the picture and its full size. A JPEG is decoded no larger than it takes to fill `side`."""
    try:
        picture = Image.open(io.BytesIO(data), formats=_READ_FORMATS)
        size = picture.size
        if size[0] * size[1] > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture.draft(None, (side, side))
        picture.load()
        picture.getexif()
    except Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except Exception:  # each of Pillow's decoders has errors of its own
        raise InputError("this picture is damaged or cut off.") from None
    return picture, size


def measure(data: bytes) -> tuple[PictureFormat, int, int]:
    """Return the format, the width and the height. The format is "other" if vendors need it converted."""
    picture, (width, height) = _decoded(data, 1)
    # Vendors refuse animations, and ignore how a camera says that it was held.
    is_animated = getattr(picture, "is_animated", False)
    is_turned = picture.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if is_animated or is_turned:
        return "other", width, height
    return _SENT_FORMATS.get(picture.format, "other"), width, height


def shrunk(data: bytes, width: int, height: int) -> Image.Image:
    """Return the picture upright, on white, and within this size."""
    picture, _ = _decoded(data, max(width, height))
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.convert("I").point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((width, height))
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return picture


def fitted(data: bytes, side: int, size: int) -> tuple[bytes, PictureFormat]:
    """Encode the picture with at most `side` pixels each way, in at most `size` bytes."""
    picture = shrunk(data, side, side)
    # Lettering stays sharp in a PNG, and a photograph is small in a JPEG.
    format: PictureFormat = "png" if picture.getcolors(4096) else "jpeg"
    while True:
        output = io.BytesIO()
        picture.save(output, format, quality=88)
        if output.tell() <= size or picture.size == (1, 1):
            return output.getvalue(), format
        scale = min(0.9, (size / output.tell()) ** 0.5)
        smaller = max(1, int(max(picture.size) * scale))
        picture.thumbnail((smaller, smaller))
