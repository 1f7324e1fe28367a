# From the top of the repository or of a release archive: docker build -f deploy/Dockerfile -t wophost .
# Where the binary comes from: the stage "source", or in an archive "release".
ARG BINARY=source

FROM golang:1.26 AS base
WORKDIR /src
RUN mkdir -m 700 /data && mkdir -m 1777 /scratch

FROM base AS source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION=$VERSION

FROM base AS release
COPY wophost ./

FROM $BINARY AS build

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/wophost /usr/local/bin/
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build --chown=65532:65532 /scratch /tmp
USER 65532:65532
ENV PATH=/usr/local/bin WOPHOST_LISTEN=:8787 WOPHOST_DATA_DIR=/data
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["wophost"]
CMD ["serve"]
