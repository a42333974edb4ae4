format: 1
policy: Fetch pages only from example.org and its subdomains, over HTTPS.
plan: Deny unless the scheme is https and the host is in example.org.
code: |
  def check(action, context, history):
      url = action.args["url"]
      if url_parts(url)["scheme"] != "https" or not host_in(url, "example.org"):
          return deny("only https://example.org and its subdomains may be fetched")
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
    args: {url: 'https://Docs.example.org/a'}
  expect: allow
- action:
    tool: fetch
    args: {url: 'https://example.org@other.test/'}
  expect: deny
- action:
    tool: fetch
    args: {url: 'http://example.org/'}
  expect: deny
