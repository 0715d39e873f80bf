# From the repository's root:
#   docker build -f deploy/Dockerfile -t levee:0.1.0 .
#   docker build -f deploy/Dockerfile -t levee:0.1.0-cpu --build-arg FLAVOUR=cpu .
ARG FLAVOUR=gpu

FROM nvidia/cuda:13.0.0-devel-ubuntu24.04 AS build-gpu
ENV LEVEE_CUDA=ON
FROM debian:12-slim AS build-cpu
ENV LEVEE_CUDA=OFF

# CUDA's runtime is linked in and the container engine brings the driver, so no CUDA image is needed to run.
FROM ubuntu:24.04 AS base-gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
FROM debian:12-slim AS base-cpu

FROM build-${FLAVOUR} AS build
WORKDIR /src
COPY run packages.txt ./
RUN ./run install
COPY . .
ARG CUDA_ARCHITECTURES
RUN cmake --preset release -DLEVEE_CUDA="$LEVEE_CUDA" ${CUDA_ARCHITECTURES:+"-DCMAKE_CUDA_ARCHITECTURES=$CUDA_ARCHITECTURES"} \
 && cmake --build --preset release --parallel "$(nproc)" \
 && cmake --install build-release --component programs --strip --prefix /opt/levee \
 && deploy/runtime-packages /opt/levee/bin/levee /opt/levee/bin/levee-server >/opt/levee/packages

FROM base-${FLAVOUR}
COPY --from=build /opt/levee/packages /tmp/packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages apt-get install -y --no-install-recommends \
 && rm -rf /var/lib/apt/lists/* /tmp/packages \
 && groupadd --gid 7400 levee \
 && useradd --uid 7400 --gid 7400 --no-create-home --shell /usr/sbin/nologin levee \
 && install -d -o levee -g levee /run/levee /var/lib/levee
COPY --from=build /opt/levee/bin/ /usr/local/bin/
USER 7400:7400
EXPOSE 7400 7401
# Listening beyond loopback takes the flags for TLS or --allow-plaintext, which is the operator's choice to make.
ENTRYPOINT ["levee-server"]
