# Bakes a warmed cache into an application's image, with no GPU:
#   docker build -f docker/application.Dockerfile -t application .
ARG KILN_IMAGE=kiln
ARG APPLICATION_IMAGE=python:3.12-slim

FROM ${KILN_IMAGE} AS warmed
# A recording's caller-made entries are trusted, as the application's own code is.
ENV KILN_SERVER="" KILN_CACHE=/tmp/cache.db KILN_TRUST_CALLER_ENTRIES=1
# A manifest, or a folder from `kiln run --record`. A recording needs a KILN_IMAGE with the
# application's own NVRTC, which CUDA_VERSION or --nvrtc chooses.
COPY kernels /kernels
RUN kiln warm /kernels/warm.toml && kiln cache export /tmp/kernels.kiln && kiln daemon stop

FROM ${APPLICATION_IMAGE}
COPY --from=warmed /opt/kiln /opt/kiln
COPY --from=warmed /tmp/kernels.kiln /opt/kiln/kernels.kiln
ENV PATH=/opt/kiln/bin:$PATH KILN_READ_ONLY_CACHE=/opt/kiln/kernels.kiln KILN_TRUST_CALLER_ENTRIES=1
COPY kernels /app/kernels
WORKDIR /app
ENTRYPOINT ["kiln", "run", "--summary", "--"]
CMD ["python", "train.py"]
