# One image for every program: `serve`, `operator`, `sidecar`, `worker` and the command line.
# A base needs Python 3.11 or later and glibc 2.34 or later, so Alpine will not do.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/headrace
WORKDIR /src

# Dependencies get a layer of their own, which a change to the source leaves cached.
COPY pyproject.toml constraints.txt ./
RUN python3 -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*project["dependencies"], *project["optional-dependencies"]["kafka"], sep="\n")' > requirements.txt \
 && /opt/headrace/bin/pip install --no-compile --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN /opt/headrace/bin/pip wheel --no-deps --wheel-dir /wheel . \
 && /opt/headrace/bin/pip install --no-compile --constraint constraints.txt /wheel/*.whl \
 && cp constraints.txt /opt/headrace/

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Headrace" \
      org.opencontainers.image.description="A Kubernetes operator and MongoDB engine for business processes"
COPY --from=build /opt/headrace /opt/headrace
ENV PATH=/opt/headrace/bin:$PATH PYTHONUNBUFFERED=1

# Python cannot cache bytecode on a read-only root filesystem, and the slim images ship none for the
# standard library. Without this, every start would compile all that it imports.
RUN python3 -m compileall -q -j 0 -x '/(test|lib2to3|site-packages)/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && python3 -m compileall -q -j 0 /opt/headrace/lib

# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["headrace"]
CMD ["--help"]
