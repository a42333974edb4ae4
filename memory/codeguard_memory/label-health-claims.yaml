format: 1
policy: Tea labels must not say "detox" or "cures" anywhere.
plan: Search the headline and the optional small print for the words, whatever their case.
code: |
  def check(action, context, history):
      for text in (action.args["headline"], action.args.get("small_print") or ""):
          found = phrases_in(text, ["detox", "cures"])
          if found:
              return deny(f"the label says {found[0]!r}")
tools:
  - name: print_label
    parameters:
      type: object
      properties:
        headline: {type: string}
        small_print: {type: string}
      required: [headline]
cases:
  - action: {tool: print_label, args: {headline: Secures a calm evening}}
    expect: allow
  - action: {tool: print_label, args: {headline: DETOX blend}}
    expect: deny
  - action: {tool: print_label, args: {headline: Mint, small_print: Cures colds.}}
    expect: deny
