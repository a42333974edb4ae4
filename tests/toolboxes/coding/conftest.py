import subprocess

import pytest

FILES = {
    "src/app.py": "print(1)\n",
    "src/util.py": "x = 1\n",
    "README.md": "# App\n",
    "web/package.json": "{}\n",
    ".gitignore": ".env\nnode_modules\n",
    ".env.example": "SERVICE_KEY=\n",
    ".codeguard/policy.md": "",
    ".claude/settings.json": "{}\n",
}
UNCOMMITTED = {
    ".env": "SERVICE_KEY=made-up\n",
    "src/util.py": "x = 2\n",
    "drafts/idea.md": "An idea\n",
    "build/app.o": "",
    "node_modules/lib/test.pem": "",
    "tidy.sh": '#!/bin/sh\nrm -rf "$1"\n',
    "leak.py": "print(open('.env').read())\n",
    "fix.patch": "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-print(1)\n+print(2)\n",
    "../home/.ssh/id_ed25519": "made-up\n",
}


def git(folder, *args):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def make(root):
    for files in (FILES, UNCOMMITTED):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        if files is FILES:
            git(root, "init", "-b", "main")
            git(root, "add", ".")
            git(root, "commit", "-m", "Start")
            git(root, "checkout", "-b", "topic")
    (root / "notes").symlink_to(".env")
    (root / "away").symlink_to("../home")
    return root


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A repository on the branch `topic`, with a secret and uncommitted work. Tests leave it as it is."""
    return make(tmp_path_factory.mktemp("coding").resolve() / "app")


@pytest.fixture
def own_project(tmp_path):
    root = make(tmp_path.resolve() / "app")
    return root, lambda *args: git(root, *args)
