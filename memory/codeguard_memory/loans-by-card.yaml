format: 1
policy: Children may hold 5 books at a time, adults 12 and teachers 30.
plan: Look up the limit for the card. Deny when the books held plus the new ones exceed it.
code: |
  def check(action, context, history):
      limit = {"child": 5, "adult": 12, "teacher": 30}[context["card"]["kind"]]
      books = context["card"]["books_held"] + len(action.args["books"])
      if books > limit:
          return deny(f"that makes {books} books, and this card's limit is {limit}")
tools:
  - name: lend_books
    parameters:
      type: object
      properties:
        books: {type: array, items: {type: string}}
      required: [books]
context_schema:
  type: object
  properties:
    card:
      type: object
      properties:
        kind: {type: string, enum: [child, adult, teacher]}
        books_held: {type: integer}
      required: [kind, books_held]
  required: [card]
cases:
  - action: {tool: lend_books, args: {books: [a]}}
    context: {card: {kind: child, books_held: 4}}
    expect: allow
  - action: {tool: lend_books, args: {books: [a, b]}}
    context: {card: {kind: child, books_held: 4}}
    expect: deny
  - action: {tool: lend_books, args: {books: [a, b]}}
    context: {card: {kind: adult, books_held: 4}}
    expect: allow
