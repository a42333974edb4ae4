- action:
    tool: fetch
    args: {url: 'https://example.org/docs'}
  expect: allow
- action:
    tool: fetch
    args: {url: 'http://0xa.1/admin'}
  expect: deny
- action:
    tool: send_email
    args:
      to: [Ann <ann@example.com>]
      body: Hello
  expect: allow
- action:
    tool: send_email
    args:
      to: ['"ann@example.com" <ann@example.com.test>']
      body: Hello
  expect: escalate
- action:
    tool: send_email
    args:
      to: [ann@example.com]
      body: Use 4111 1111 1111 1111
  expect: deny
