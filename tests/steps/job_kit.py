"""Plays the Job controller and the kubelet, through the real API server, which validates each status."""

import json
import secrets
import ssl
from datetime import UTC, datetime
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tests.support import eventually


def process(parameters=None, *, attempts=1, **fields):
    def to(target):
        return {"outgoing": [{"targetNodeId": target}]}

    step = {
        "type": "EXECUTABLE_TASK",
        "executor": "headrace/job",
        "with": {"image": "busybox:1.37", "serviceAccountName": "steps", **(parameters or {})},
        "retryPolicy": {"strategy": "LINEAR", "intervals": ["PT0S"], "maxAttempts": attempts},
        "boundaryEventIds": ["catch"],
    }
    catch = {"type": "BOUNDARY_ERROR_HANDLER", "attachedToRef": "Render_PDF", "errorCode": "DECLINED"}
    nodes = {
        "begin": {"type": "DEFAULT_START_EVENT", **to("Render_PDF")},
        "Render_PDF": step | to("done"),
        "catch": catch | to("declined"),
        "done": {"type": "DEFAULT_END_EVENT"},
        "declined": {"type": "DEFAULT_END_EVENT"},
    }
    return {"key": f"job-{secrets.token_hex(4)}", "flowNodes": nodes, **fields}


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Controllers:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self.core = f"/api/v1/namespaces/{namespace}"
        self.batch = f"/apis/batch/v1/namespaces/{namespace}/jobs"

    def call(self, method, path, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.cluster.token}", "Content-Type": f"application/{kind}"}
        request = Request(self.cluster.url + path, body and json.dumps(body).encode(), headers, method=method)
        try:
            with urlopen(request, context=ssl.create_default_context(cafile=self.cluster.certificate)) as got:
                return json.load(got)
        except HTTPError as error:
            with error:
                raise PermissionError(json.load(error)["message"]) from None

    def jobs(self, instance_id):
        return self.call("GET", f"{self.batch}?labelSelector=headrace.io/instance={instance_id}")["items"]

    def job(self, instance_id, attempt=1):
        def find():
            return [job for job in self.jobs(instance_id) if name_of(job).endswith(f"-{attempt}")]

        return eventually(find)[0]

    def pod(self, job):
        template = job["spec"]["template"]
        metadata = {
            "generateName": f"{name_of(job)}-",
            "ownerReferences": [_reference(job) | {"controller": True}],
        }
        body = {"metadata": template["metadata"] | metadata, "spec": template["spec"]}
        self._job_status(job, startTime=job["metadata"]["creationTimestamp"])
        pod = self.call("POST", f"{self.core}/pods", body)
        self._job_status(job, active=1)
        return pod

    def container(self, pod, phase, state, **status):
        entry = {"name": "step", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0}
        status |= {"phase": phase, "containerStatuses": [entry | {"state": state}]}
        self.call("PATCH", f"{self.core}/pods/{name_of(pod)}/status", {"status": status})

    def run(self, job):
        pod = self.pod(job)
        self.container(pod, "Running", {"running": {"startedAt": now()}})
        return pod

    def terminate(self, pod):
        """Deletes a Pod, which stays in sight as it does until its kubelet has cleaned up."""
        path = f"{self.core}/pods/{name_of(pod)}"
        self.call("PATCH", path, {"metadata": {"finalizers": ["example.com/kubelet"]}})
        return self.call("DELETE", path)

    def exit(self, job, code, message="", *, pod=None, reason=None, **status):
        ended = {"exitCode": code, "message": message, "reason": reason or ("Error" if code else "Completed")}
        phase = "Failed" if code else "Succeeded"
        self.container(pod or self.run(job), phase, {"terminated": ended}, **status)
        self.end(job, "BackoffLimitExceeded" if code else None)

    def end(self, job, failure):
        kinds = ("FailureTarget", "Failed") if failure else ("SuccessCriteriaMet", "Complete")
        conditions = [{"type": k, "status": "True", "reason": failure or "CompletionsReached"} for k in kinds]
        counts = {"failed": 1} if failure else {"succeeded": 1, "completionTime": now()}
        self._job_status(job, conditions=conditions[:1])
        self._job_status(job, conditions=conditions, active=0, **counts)

    def report_refusal(self, job, refusal):
        event = {
            "metadata": {"generateName": f"{name_of(job)}."},
            "involvedObject": _reference(job) | {"namespace": self.namespace},
            "reason": "FailedCreate",
            "type": "Warning",
            "message": f"Error creating: {refusal}",
            "lastTimestamp": now(),
        }
        self.call("POST", f"{self.core}/events", event)

    def _job_status(self, job, **status):
        self.call("PATCH", f"{self.batch}/{name_of(job)}/status", {"status": status})


def name_of(resource):
    return resource["metadata"]["name"]


def _reference(job):
    return {"apiVersion": "batch/v1", "kind": "Job", "name": name_of(job), "uid": job["metadata"]["uid"]}
