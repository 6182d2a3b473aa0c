FROM python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY orchestrator /source/orchestrator
COPY workers /source/workers
COPY shared /source/shared
RUN python -m venv /opt/earmark && /opt/earmark/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/earmark /opt/earmark
RUN useradd --create-home --uid 1000 earmark
USER earmark
WORKDIR /home/earmark
# A volume takes its owner from the folder that it covers. Compiled kernels and models go here.
RUN mkdir .cache
ENV PATH=/opt/earmark/bin:$PATH
CMD ["earmark", "--help"]
