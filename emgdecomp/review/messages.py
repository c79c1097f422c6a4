"""What the page may send."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from emgdecomp.onsets.corrections.log import Chooser, Status

Seconds = Annotated[float, Field(ge=-3600, le=3600)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Mark(Message):
    hand: str
    onset: Seconds
    offset: Seconds | None = None

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if self.offset is not None and self.offset < self.onset:
            raise ValueError("a burst cannot end before it begins")
        return self


class Edit(Message):
    participant: str
    trial: int
    anchor: str | None = None
    """As it came with the trial, perhaps from a server that has since been restarted."""
    id: str = Field(pattern=r"^[0-9a-f]{12}$")
    base: list[str]
    """The revision that the page showed when the edit was made."""
    action: Text
    status: Status
    reason: Text = ""
    bursts: list[Mark] = Field(max_length=500)
    chosen_by: Chooser = "reviewer"
    blind: bool = True
    """False if the page showed the conditions, as it can still do after the server's restart."""

    @model_validator(mode="after")
    def _reason_for_rejection(self) -> Self:
        if (self.status == "rejected") != bool(self.reason):
            raise ValueError("a rejection, and nothing else, needs a reason")
        return self


class Blindness(Message):
    blind: bool


class View(Message):
    """Where a reviewer stopped, and how they had set the page."""

    participant: str = ""
    show: Text = "all"
    order: Literal["doubt", "recorded", "shuffled", "participant", "class"] = "doubt"
    at: tuple[str, int] | None = None
    aside: tuple[str, int] | None = None
    """A trial that was opened out of turn."""
    gain: float = Field(default=1, gt=0)
    threshold: bool = False
    profile: bool = False
