# Build it from the repository's root: docker build -f infra/Dockerfile -t af-evaluator .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p af-evaluator

# This must be the same Debian release as above, so that glibc matches. The image has CA
# certificates and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/af-evaluator /usr/local/bin/af-evaluator
COPY --chown=65532:65532 configs /app/configs
# Without this, glibc does not return the memory of very large turns to the system once it is freed.
ENV MALLOC_MMAP_THRESHOLD_=1048576
WORKDIR /app
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/af-evaluator"]
