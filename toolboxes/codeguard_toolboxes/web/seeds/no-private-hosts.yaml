format: 1
policy: Never send requests to the internal network.
plan: Deny if the host is private.
code: |
  def check(action, context, history):
      if host_is_private(action.args["url"]):
          return deny("the address is inside the network")
toolboxes: [web]
tools:
- name: fetch
  parameters:
    type: object
    properties:
      url: {type: string}
    required: [url]
cases:
- action:
    tool: fetch
    args: {url: 'https://example.org'}
  expect: allow
- action:
    tool: fetch
    args: {url: 'http://0xa.1/'}
  expect: deny
