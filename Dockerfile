FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --profile dist --locked --bin ebbtide && cp target/dist/ebbtide /ebbtide

# There is no Postgres in this image: it needs DATABASE_URL.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /ebbtide /usr/local/bin/ebbtide
ENV EBBTIDE_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/ebbtide"]
CMD ["serve"]
