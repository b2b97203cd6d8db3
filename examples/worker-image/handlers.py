"""The task of process.yaml. It imports a package that Headrace's image lacks."""

import humanize

from headrace import Handlers

handlers = Handlers()


@handlers.task("describeUpload")
async def describe_upload(task):
    task.variables["size"] = humanize.naturalsize(task.variables["bytes"])
