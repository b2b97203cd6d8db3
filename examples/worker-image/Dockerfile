# A worker's image: Headrace's own, with your handlers and what they import.
ARG HEADRACE_IMAGE=localhost/headrace:dev
FROM ${HEADRACE_IMAGE}

USER 0
WORKDIR /app
COPY requirements.txt .
# The constraints keep your packages from replacing those that Headrace was tested with.
RUN pip install --no-cache-dir --constraint /opt/headrace/constraints.txt --requirement requirements.txt
COPY handlers.py .
USER 65532:65532

CMD ["worker", "handlers:handlers"]
