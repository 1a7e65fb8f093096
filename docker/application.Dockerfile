# Bakes a warmed cache into an application's image, with no GPU:
#   docker build -f docker/application.Dockerfile -t application .
ARG KILN_IMAGE=kiln
ARG APPLICATION_IMAGE=python:3.12-slim

FROM ${KILN_IMAGE} AS warmed
# The application gets only those of NVIDIA's files that are listed as redistributable. For an image
# that you do not pass on, CUDA_FILES=all adds nvFatbin and every header.
ARG CUDA_FILES=redistributable
USER 0
RUN if [ "$CUDA_FILES" = all ]; then \
      rm /opt/kiln/nvidia && cp -pRL /opt/wheels/nvidia /opt/kiln/ && rm -r /opt/kiln/lib/kiln/nvrtc; \
    fi
# The cache is warmed with those files alone, so a kernel that needs another fails here and not later.
ENV PYTHONPATH=""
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
