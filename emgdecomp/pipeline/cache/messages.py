"""Messages as they are stored in results, which others will read on other computers."""

from collections.abc import Iterable
from pathlib import Path


def without_absolute_paths(message: str, folder: Path, paths: Iterable[Path]) -> str:
    """Name each of `paths` from the study's `folder` or, if it lies elsewhere, from its own."""
    places = {path.absolute().parent for path in paths}
    shown = {place: Path(place.name) for place in places}
    shown |= {place: place.relative_to(folder) for place in places if place.is_relative_to(folder)}
    # MNE's own messages quote a folder with its links resolved.
    spellings = {str(each): shown[place] for place in places for each in (place, place.resolve())}
    for spelling in sorted(spellings, key=len, reverse=True):
        if Path(spelling).name:
            start = "".join(f"{part}/" for part in spellings[spelling].parts)
            for written in (spelling, spelling.replace("\\", "\\\\")):
                for separator in ("\\\\", "\\", "/"):
                    message = message.replace(written + separator, start)
    return message
