# Two images: `docker build .` for CPUs, and `docker build --target gpu .` for NVIDIA GPUs.

FROM python:3.12-slim AS builder
RUN pip install --no-cache-dir uv && uv venv /opt/kbground
ENV VIRTUAL_ENV=/opt/kbground UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml ./

FROM builder AS wheel
COPY . .
RUN uv build --wheel --out-dir /wheel

# Dependencies have layers of their own, so that a change of code does not install them again.
FROM builder AS cpu-packages
RUN uv pip install --torch-backend cpu -r pyproject.toml

FROM builder AS gpu-packages
# The two builds of FAISS own the same files, so only one may be installed.
RUN echo faiss-cpu > excluded.txt && uv pip install --excludes excluded.txt -r pyproject.toml faiss-gpu

FROM python:3.12-slim AS runtime
RUN useradd --uid 10001 --create-home kbground && install -d -o kbground /data /cache
ENV PATH=/opt/kbground/bin:$PATH KBGROUND_HOME=/data KBGROUND_CACHE=/cache/kbground HF_HOME=/cache/huggingface
VOLUME /data /cache
WORKDIR /data
EXPOSE 8000
# The first start downloads the pretrained models and prepares them for the CPU.
HEALTHCHECK --start-period=15m \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz', timeout=10)"]
ENTRYPOINT ["kbground"]
CMD ["serve", "--host", "0.0.0.0"]

FROM runtime AS gpu
COPY --from=gpu-packages /opt/kbground /opt/kbground
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    /usr/local/bin/pip --python /opt/kbground install --no-cache-dir --no-deps /wheel/*.whl
USER kbground

FROM runtime AS cpu
COPY --from=cpu-packages /opt/kbground /opt/kbground
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    /usr/local/bin/pip --python /opt/kbground install --no-cache-dir --no-deps /wheel/*.whl
USER kbground
