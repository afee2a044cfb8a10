"""Settings of the language models and the embedder."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from clin_assets.core.section import Section


def _folder_or_name(name: str | Path, info: ValidationInfo) -> str | Path:
    if info.data.get("base_url"):
        return str(name)
    folder = Path(os.path.abspath((info.context or Path()) / Path(name).expanduser()))
    return folder if str(name) and folder.is_dir() else str(name)


def _not_a_lost_folder(name: str | Path, info: ValidationInfo) -> str | Path:
    if not name or (isinstance(name, str) and name.startswith((".", "/", "~")) and not info.data.get("base_url")):
        raise ValueError(f"'{name}' is neither a folder nor a Hugging Face name")
    return name


StartingModel = Annotated[str | Path, AfterValidator(_folder_or_name)]
"""A Hugging Face name, or a folder relative to `clin.toml`. A folder becomes a path, so it is known by its content."""
ModelName = Annotated[StartingModel, AfterValidator(_not_a_lost_folder)]
"""The same, for a model that is needed after training too, so that its folder must be there."""


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "\\" in url:
        raise ValueError("write it as http://host:port/path or https://host/path")
    if "@" in parts.netloc:
        raise ValueError("leave the user and password out, and name the key's variable in api_key_env")
    return url


Address = Annotated[str, AfterValidator(_address)]


class ModelSettings(Section):
    """`[models.NAME]`: a language model, in this process or behind an OpenAI-compatible server."""

    base_url: Address | None = None
    """The server's address. Without one, the model runs in this process."""
    name: ModelName
    """A Hugging Face name or folder, or the name that the server knows the model by."""
    api_key_env: str | None = Field(None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The environment variable that holds the server's key."""
    approved_for_restricted: bool = False
    """Whether restricted text may go to this server, and through its `proxy`, when they are not on this machine."""
    proxy: Address | None = None
    """A proxy to reach the server through. Restricted text never uses one that only the environment names."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """A local model's arithmetic. `auto` is bfloat16 where the hardware has it, else float16 on a GPU or float32."""
    four_bit: bool = False
    """Load a local model's weights in 4 bits (NF4), about a third of their size. It needs `bitsandbytes`."""
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?|all)$")
    """`cpu`, `cuda`, `cuda:1`, `mps` (Apple's GPU), or `all` to spread over every GPU. `auto` takes a GPU."""
    max_tokens: PositiveInt = 2048
    """The most tokens in one answer, reasoning included. At most a quarter of a known window is kept for it."""
    context_window: PositiveInt | None = None
    """The most tokens in a prompt and its answer together. By default a local model's own; a server's is not known."""
    concurrency: PositiveInt = 32
    """Calls to a server at one time, or the most notes in a local batch."""
    timeout: PositiveFloat = Field(900, le=86_400)
    """Seconds to wait for a server's answer."""
    retries: NonNegativeInt = 5
    """Further tries after a time-out, a 429 or a 5xx."""
    input_price: NonNegativeFloat | None = None
    """Dollars for a million prompt tokens."""
    output_price: NonNegativeFloat | None = None
    """Dollars for a million answer tokens."""
    max_cost: NonNegativeFloat = 5
    """The most dollars spent on this model in any 24 hours, by all of a workspace's runs together."""
    parameters: dict[str, JsonValue] = {}
    """More fields for each request to the server, as `{ reasoning_effort = "low" }`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, or neither")
        if reserved := self.parameters.keys() & {"model", "messages", "stream", "n", *CAP_FIELDS}:
            raise ValueError(f"parameters cannot set {', '.join(sorted(reserved))}")
        if not self.base_url and (self.api_key_env or self.proxy or self.parameters):
            raise ValueError("api_key_env, proxy and parameters are for a server: set base_url too")
        if self.base_url and (self.precision != "auto" or self.four_bit or self.device != "auto"):
            raise ValueError("precision, four_bit and device are for a model in this process, not for a server")
        if self.is_azure_deployment and "api-version" not in parse_qs(urlsplit(self.base_url or "").query):
            raise ValueError("an Azure deployment needs a version: end base_url with ?api-version=2024-10-21 or later")
        return self

    @property
    def is_azure_deployment(self) -> bool:
        return "/openai/deployments/" in (self.base_url or "")


CAP_FIELDS = ("max_tokens", "max_completion_tokens")


class EmbedderSettings(Section):
    """`[embedder]`: the sentence embedder that the studies share."""

    name: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence-transformers name or folder."""
    quantize: bool = True
    """Whether to compute in 8 bits on the CPU, if test vectors keep a mean cosine of 0.996 with the model's."""
