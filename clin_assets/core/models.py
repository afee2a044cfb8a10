"""Settings of the language models and the embedder."""

from clin_assets.core.section import Section


class ModelSettings(Section):
    """`[models.NAME]`: a language model, in this process or behind an OpenAI-compatible server."""

    name: str
    """A Hugging Face name or folder, or the name that the server knows the model by."""
    base_url: str | None = None
    """The server's address. Without one, the model runs in this process."""
    api_key_env: str | None = None
    """The environment variable that holds the server's key."""
    approved_for_restricted: bool = False
    """Whether restricted text may go to this server when it is not on this machine."""


class EmbedderSettings(Section):
    """`[embedder]`: the sentence embedder that the studies share."""

    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence-transformers name or folder."""
