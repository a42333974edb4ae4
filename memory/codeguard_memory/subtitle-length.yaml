format: 1
policy: Keep subtitles to two lines of at most 42 characters each.
plan: Split the text into lines. Deny more than two, or any line longer than 42.
code: |
  def check(action, context, history):
      lines = action.args["text"].splitlines()
      if len(lines) > 2:
          return deny("the subtitle has more than two lines")
      if any(len(line) > 42 for line in lines):
          return deny("a line is longer than 42 characters")
tools:
  - name: add_subtitle
    parameters:
      type: object
      properties:
        text: {type: string}
      required: [text]
cases:
  - action: {tool: add_subtitle, args: {text: 'The tide turns at six, so we sail at five.'}}
    expect: allow
  - action: {tool: add_subtitle, args: {text: 'The tide turns at nine, so we sail at five.'}}
    expect: deny
  - action: {tool: add_subtitle, args: {text: "a\nb\nc"}}
    expect: deny
