# From the repository's root: docker build -f infra/Dockerfile -t af-evaluator .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p af-evaluator

# The same Debian release as above, for its glibc. It has CA certificates and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/af-evaluator /usr/local/bin/af-evaluator
COPY --chown=65532:65532 configs /app/configs
# Otherwise glibc keeps the memory that very large turns have given back.
ENV MALLOC_MMAP_THRESHOLD_=1048576
WORKDIR /app
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/af-evaluator"]
