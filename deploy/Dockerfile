# Adds Drover to a CUDA image, or to any other that is based on Debian 12, Ubuntu 24.04 or later.
#
#   make image && docker load -i build/drover-image.tar
#   docker build -t registry.example.com/drover-cuda:1 deploy
ARG DROVER=localhost/drover:dev
ARG BASE=nvidia/cuda:12.8.1-runtime-ubuntu24.04

FROM ${DROVER} AS drover

FROM ${BASE}
# The first line is for Drover, the second for MPI and RDMA, and the third for jobs' containers.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libcurl4 libhwloc15 liblua5.4-0 libmariadb3 libsqlite3-0 libssl3 libxxhash0 \
      ibverbs-providers libpmix2 \
      bubblewrap ca-certificates skopeo squashfs-tools umoci \
    && rm -rf /var/lib/apt/lists/*
COPY --from=drover /usr/local/bin/ /usr/local/bin/

# CUDA's images ask for all of the host's GPUs. The device plugin sets this for a pod that has some.
ENV NVIDIA_VISIBLE_DEVICES=""
