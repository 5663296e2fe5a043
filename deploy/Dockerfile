# From the repository's root: docker build -f deploy/Dockerfile -t llm-egress-gateway .
FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE* ./
COPY gateway gateway
COPY policies policies
RUN python -m venv /opt/gateway && \
    /opt/gateway/bin/pip install --no-cache-dir ".[aws,azure,google,ocr,otel,redis]"

FROM python:3.13-slim
COPY --from=build /opt/gateway /opt/gateway
RUN useradd --uid 10001 --no-create-home gateway && install -d -o gateway -g gateway -m 0700 /data
ENV PATH=/opt/gateway/bin:$PATH GATEWAY_HOST=0.0.0.0 GATEWAY_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=5s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8787); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["gateway"]
CMD ["serve"]
