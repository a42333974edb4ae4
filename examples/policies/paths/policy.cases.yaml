- action:
    tool: write_file
    args: {path: drafts/new/a.md, text: x}
  expect: allow
- action:
    tool: write_file
    args: {path: drafts/../a.md, text: x}
  expect: deny
- action:
    tool: write_file
    args: {path: drafts-old/a.md, text: x}
  expect: deny
- action:
    tool: read_file
    args: {path: docs/env.md}
  expect: allow
- action:
    tool: read_file
    args: {path: app/.env.local}
  expect: deny
- action:
    tool: read_file
    args: {path: ~/a/../.ssh/config}
  expect: deny
