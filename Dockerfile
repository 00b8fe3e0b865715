FROM python:3.11.13-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/monitor \
    && /opt/monitor/bin/pip install --no-cache-dir -c constraints.txt '.[fast,parquet,registry]'

FROM python:3.11.13-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home monitor \
    && install -d -o monitor -g monitor /var/lib/classifier-monitor
COPY --from=build /opt/monitor /opt/monitor
ENV PATH=/opt/monitor/bin:$PATH \
    MONITOR_DEFAULT_LISTEN=0.0.0.0:8710 \
    MONITOR_DEFAULT_STATE_DIR=/var/lib/classifier-monitor
USER 10001:10001
EXPOSE 8710
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-m", "monitor.commands.probe", "/healthz"]
ENTRYPOINT ["monitor"]
CMD ["run"]
