ARG BUILD_IMAGE=docker.io/library/golang:1.26
# The binary is static and needs no other file.
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
# The runtime image has no mkdir, so its data folder is made here.
WORKDIR /out/data
WORKDIR /src
COPY go.mod go.sum ./
RUN ["go", "mod", "download"]
COPY . .
ENV CGO_ENABLED=0
RUN ["go", "build", "-trimpath", "-ldflags=-s -w", "-o", "/out/klamm", "./cmd/klamm"]

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/klamm /usr/local/bin/klamm
COPY --from=build --chown=1000:1000 /out/data /var/lib/klamm
USER 1000:1000
VOLUME /var/lib/klamm
EXPOSE 9092
# Port mapping hides the address that a client reached, so one has to be advertised.
# Arguments to `docker run` come after these, and the last one for a setting wins.
ENTRYPOINT ["/usr/local/bin/klamm", "serve", "--data-dir", "/var/lib/klamm", "--listen", "0.0.0.0:9092", \
            "--override", "advertised.listeners=PLAINTEXT://localhost:9092"]
