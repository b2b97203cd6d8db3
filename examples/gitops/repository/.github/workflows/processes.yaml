name: Processes
on: pull_request
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install Headrace
        # Pin the commit that the cluster runs.
        run: pip install "headrace @ git+https://git.example.com/platform/headrace.git@main"
      - name: Validate the manifests
        run: headrace validate --strict processes approval
      - name: Test the processes
        run: headrace test tests
