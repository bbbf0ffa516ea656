"""Requests generated from the OpenAPI description, valid and invalid, never get a 5xx reply."""

import subprocess
import sys
from pathlib import Path

# Random bytes are never a photo, so with no help no request would get as far as the model.
HOOKS = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path.startswith("/v1/ground") and isinstance(case.body, dict) and not case.body.get("photo"):
        case.body.pop("photo", None)
        case.body["photo_id"] = {photo_id!r}
"""


def test_no_request_breaks_the_service(serving, small_engine, photo, tmp_path):
    with serving(small_engine) as client:
        photo_id = client.post("/v1/photos", files=photo).json()["photo_id"]
        (tmp_path / "hooks.py").write_text(HOOKS.format(photo_id=photo_id))
        (tmp_path / "schemathesis.toml").write_text('hooks = "hooks"')
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            str(client.base_url.join("/openapi.json")),
            "--checks=not_a_server_error,status_code_conformance,response_schema_conformance",
            "--phases=examples,coverage,fuzzing",
            "--max-examples=25",
            "--generation-deterministic",
            "--no-shrink",
            "--request-timeout=300",
            "--suppress-health-check=all",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert 'route="/v1/ground",status="200"' in client.get("/metrics").text
