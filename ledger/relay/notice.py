"""What a relayer tells every wallet before it takes claims, and the paths of its HTTP service."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

INFO_PATH, CLAIMS_PATH = "/v1/notice", "/v1/claims"
_Address = Annotated[str, Field(pattern="^0x[0-9a-fA-F]{40}$")]


class RelayInfo(BaseModel):
    """It does not say how many claims are in: that would time their arrivals for anyone who asks."""

    model_config = ConfigDict(frozen=True)

    format: Literal["isletguard-relayer/1"] = "isletguard-relayer/1"
    chain_id: int
    contract: _Address
    relayer: _Address
    closing: AwareDatetime
