"""Pictures and PDFs as a vendor will take them."""

import base64
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from chatlab_tui.core.attachments import PictureFormat
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.core.requests import Media, Request, RequestMessage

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
    """Returns the request with its pictures scaled to the limits. Slow, so call it off the event loop."""
    pictures = [media for media in request.media if media.attachment.format]
    pdf_bytes = sum(len(media.data) for media in request.media if not media.attachment.format)
    room = limits.request_bytes - pdf_bytes
    if room < limits.request_bytes // 20:
        raise ProviderError("request", "the PDFs are too large for this vendor.", blamed=("pdf",))
    size = limits.picture_bytes
    while sum(min(len(picture.data), size) for picture in pictures) > room:
        size //= 2  # in large steps, so that one more picture seldom changes the others
    side = limits.side_of_many if len(pictures) > _MANY else limits.side

    messages: list[RequestMessage] = []
    for message in request.messages:
        if message.media:
            message = replace(message, media=tuple(_fitted(media, side, size) for media in message.media))
        messages.append(message)
    return replace(request, messages=tuple(messages))


def _fitted(media: Media, side: int, size: int) -> Media:
    file = media.attachment
    if file.format is None:  # a PDF
        return media
    is_small = len(media.data) <= size and max(file.width, file.height) <= side
    if is_small and file.format != "other":
        return media
    try:
        data, format = _scaled(media.data, side, size)
    except InputError as error:  # it came by import, unchecked
        raise ProviderError("request", str(error), blamed=("image",)) from None
    return Media(media.at, replace(file, format=format), data)


@lru_cache(maxsize=32)
def _scaled(data: bytes, side: int, size: int) -> tuple[bytes, PictureFormat]:
    from chatlab_tui.files.pictures import fitted

    return fitted(data, side, size)
