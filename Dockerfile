FROM python:3.11-slim

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/clin-assets
COPY pyproject.toml constraints.txt README.md ./
COPY clin_assets clin_assets
COPY dbt_project dbt_project
# For a smaller image with no CUDA: --build-arg PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
ARG PIP_EXTRA_INDEX_URL
RUN pip install --no-cache-dir -c constraints.txt ".[cluster]"

RUN useradd --create-home --uid 1000 researcher && install -d -o researcher /workspace
USER researcher
WORKDIR /workspace
VOLUME /workspace
# Downloaded models stay on the volume too.
ENV HF_HOME=/workspace/.clin/huggingface XDG_CACHE_HOME=/workspace/.clin/user-cache

EXPOSE 3000 5000
ENTRYPOINT ["clin-assets"]
# Inside a container the servers must listen on every interface. Publish their ports on 127.0.0.1 only.
CMD ["ui", "--host", "0.0.0.0"]
