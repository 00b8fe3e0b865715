"""A real Kubernetes API server on loopback, and Helm. There is no node, so no pod runs."""

import json
import os
import secrets
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import trustme

from tests.services import free_port, require, wait_until


def helm(*arguments, server=None, status=0):
    """It knows no cluster but `server`."""
    command = [require("helm", "Helm (conda-forge has kubernetes-helm)"), *map(str, arguments)]
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    variables |= {"KUBECONFIG": os.devnull} | (server.helm_variables if server else {})
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == status, done.stdout + done.stderr
    return done


class ApiServer:
    def __enter__(self):
        etcd = require("etcd", "etcd (conda-forge has it)")
        server = require("kube-apiserver", "Kubernetes (conda-forge has kubernetes-server)")
        port, store, peer = free_port(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.url, self._token = f"https://127.0.0.1:{port}", secrets.token_hex()
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubernetes-")))
            authority = trustme.CA()
            issued = authority.issue_cert("127.0.0.1")
            authority.cert_pem.write_to_path(ca := folder / "ca.pem")
            issued.cert_chain_pems[0].write_to_path(certificate := folder / "certificate.pem")
            issued.private_key_pem.write_to_path(key := folder / "key.pem")
            (folder / "tokens").write_text(f"{self._token},tester,1,system:masters\n")
            self._tls = ssl.create_default_context(cafile=ca)
            self.helm_variables = {
                "HELM_KUBEAPISERVER": self.url,
                "HELM_KUBECAFILE": str(ca),
                "HELM_KUBETOKEN": self._token,
                "KUBECACHEDIR": str(folder / "cache"),
            }
            flags = {
                etcd: {
                    "data-dir": folder / "etcd",
                    "listen-client-urls": store,
                    "advertise-client-urls": store,
                    "listen-peer-urls": peer,
                },
                server: {
                    "etcd-servers": store,
                    "bind-address": "127.0.0.1",
                    "advertise-address": "127.0.0.1",
                    "endpoint-reconciler-type": "none",
                    "secure-port": port,
                    "tls-cert-file": certificate,
                    "tls-private-key-file": key,
                    "token-auth-file": folder / "tokens",
                    "service-account-issuer": self.url,
                    "service-account-key-file": key,
                    "service-account-signing-key-file": key,
                    "service-cluster-ip-range": "10.96.0.0/24",
                    "disable-admission-plugins": "ServiceAccount",  # No controller makes a namespace's default one.
                },
            }
            log, processes = stack.enter_context((folder / "log").open("w")), []
            for program, own in flags.items():
                command = [program, *(f"--{name}={value}" for name, value in own.items())]
                processes.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
                stack.callback(processes[-1].kill)

            def is_ready():
                assert all(each.poll() is None for each in processes), (folder / "log").read_text()
                return self.call("/readyz")[0] == 200

            wait_until(is_ready, 90)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def call(self, path, body=None):
        """The status and the text; the status is None while nothing listens."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, context=self._tls, timeout=30) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def refusal(self, resource, namespace=None, dry_run=False):
        """Creates it, with strict validation of fields. Returns the server's objection, if any."""
        version, plural = resource["apiVersion"], f"{resource['kind'].lower()}s"
        place = f"/{'api' if version == 'v1' else 'apis'}/{version}" + (f"/namespaces/{namespace}" if namespace else "")
        status, text = self.call(f"{place}/{plural}?fieldValidation=Strict{'&dryRun=All' * dry_run}", resource)
        return None if status == 201 else f"{status} {text}"
