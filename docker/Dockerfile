# From the repository's root: docker build -f docker/Dockerfile -t kiln .
# BASE_IMAGE is Debian 12 or Ubuntu 24.04, or later.
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS programs
COPY scripts/packages.txt /
RUN apt-get update \
 && grep -v '^#' /packages.txt \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends
WORKDIR /src
COPY CMakeLists.txt LICENSE ./
COPY cmake cmake
COPY proto proto
COPY common common
COPY server server
COPY client client
RUN cmake -B /build -G Ninja -DKILN_BUNDLE=ON -DCMAKE_UNITY_BUILD=ON \
 && cmake --build /build --parallel "$(nproc)" \
 && cmake --install /build --prefix /opt/kiln --component runtime --strip

# The compilers and their headers come from NVIDIA's wheels, and cuda-toolkit says which go together.
# CUDA_VERSION is 13 for the newest 13.x, or a release such as 12.9.
FROM ${BASE_IMAGE} AS nvrtc
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates python3-venv
ARG CUDA_VERSION=13
RUN case "$CUDA_VERSION" in 12*) crt=nvcc ;; *) crt=crt ;; esac \
 && case "$CUDA_VERSION" in 12.[0-3]) fatbin= ;; *) fatbin=,nvfatbin ;; esac \
 && python3 -m venv /venv \
 && /venv/bin/pip install --no-compile --target /opt/wheels \
      "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,$crt$fatbin]==$CUDA_VERSION.*" \
 && find /opt/wheels/nvidia -type f ! -path '*/include/*' ! -name LICENSE \
      ! -name 'libnvrtc.so.*' ! -name 'libnvrtc-builtins.so.*' ! -name 'libnvJitLink.so.*' \
      ! -name 'libnvfatbin.so.*' ! -name libcudadevrt.a -delete
COPY cmake/built-in-headers.txt /src/cmake/
COPY docker/split-cuda.sh /src/docker/
RUN sh /src/docker/split-cuda.sh /opt/wheels /opt/kiln

FROM ${BASE_IMAGE}
COPY --from=programs /opt/kiln /opt/kiln
# /opt/kiln is for copying into other images. Only /opt/wheels has nvFatbin and every header, most of
# which NVIDIA does not list as redistributable. This image's daemon finds it through PYTHONPATH.
COPY --from=nvrtc /opt /opt
COPY --from=nvrtc /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# The one folder that is written, by whichever user id the container is given.
RUN install -d -m 1777 /var/cache/kiln
VOLUME /var/cache/kiln
# The daemon does not start on that port until it is given TLS and told who may call. The socket is
# for the health check and for `docker exec`. /dev/shm can be written even where the root cannot.
ENV PATH=/opt/kiln/bin:$PATH \
    PYTHONPATH=/opt/wheels \
    KILN_LISTEN=0.0.0.0:7878,unix:/dev/shm/kilnd.sock \
    KILN_SERVER=unix:/dev/shm/kilnd.sock \
    KILN_CACHE=/var/cache/kiln/cache.db \
    KILN_LOG_FORMAT=json
USER 10001:10001
EXPOSE 7878
HEALTHCHECK --interval=10s --start-period=20s CMD ["kiln", "health", "--timeout", "5"]
ENTRYPOINT ["kilnd"]
