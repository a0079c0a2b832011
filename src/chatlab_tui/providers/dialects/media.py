"""Pictures and PDFs as a vendor will take them."""

import base64
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from chatlab_tui.core.attachments import PictureFormat
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.core.requests import Media, Request

_MANY = 20  # pictures in one request


class Limits(NamedTuple):
    """Bytes are counted before base64, which adds a third."""

    request_bytes: int
    picture_bytes: int = 15_000_000
    side: int = 8000  # pixels
    side_of_many: int = 8000


def media_type(media: Media) -> str:
    return f"image/{media.attachment.format}" if media.attachment.format else "application/pdf"


def data_url(media: Media) -> str:
    return f"data:{media_type(media)};base64,{base64.b64encode(media.data).decode()}"


def within(limits: Limits, request: Request) -> Request:
    """With its pictures scaled down where they must be. Slow, so call it off the event loop."""
    pictures = [media for media in request.media if media.attachment.format]
    room = limits.request_bytes - sum(
        len(media.data) for media in request.media if not media.attachment.format
    )
    if room < limits.request_bytes // 20:
        raise ProviderError("request", "the PDFs are too large for this vendor.", blamed=("pdf",))
    size = limits.picture_bytes
    while sum(min(len(picture.data), size) for picture in pictures) > room:
        size //= 2  # in large steps, so that one more picture seldom changes the others
    side = limits.side_of_many if len(pictures) > _MANY else limits.side

    def fit(media: Media) -> Media:
        file = media.attachment
        small = len(media.data) <= size and max(file.width, file.height) <= side
        if file.format is None or (small and file.format != "other"):
            return media
        data, format = _scaled(media.data, side, size)
        return Media(media.at, replace(file, format=format), data)

    try:
        turns = (replace(m, media=tuple(map(fit, m.media))) if m.media else m for m in request.messages)
        return replace(request, messages=tuple(turns))
    except InputError as error:  # it came by import, unchecked
        raise ProviderError("request", str(error), blamed=("image",)) from None


@lru_cache(maxsize=32)
def _scaled(data: bytes, side: int, size: int) -> tuple[bytes, PictureFormat]:
    from chatlab_tui.files.pictures import fitted

    return fitted(data, side, size)
