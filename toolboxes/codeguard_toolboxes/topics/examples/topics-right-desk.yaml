format: 1
policy: 'A message must go to the desk that deals with its subject: repairs, lessons or hire.'
plan: Judge the message's subject, and deny any other desk.
code: |
  def check(action, context, history):
      labels = {
          "repairs": {
              "description": "Mending or servicing an instrument.",
              "phrases": [
                  "My violin has a crack near the bridge", "Two keys on the piano stick",
                  "Can you restring a cello by Friday?", "The trumpet valve is jammed",
              ],
          },
          "lessons": {
              "description": "Learning to play, teachers and classes.",
              "phrases": [
                  "Do you teach violin to beginners?", "Move my piano class to Friday",
                  "I want a tutor for grade 5 trumpet", "Is there a cello course for adults?",
              ],
          },
          "hire": {
              "description": "Borrowing an instrument for a fee.",
              "phrases": [
                  "How much is a violin for one term?", "We need a piano for a concert on Friday",
                  "Extend the loan of my cello", "Can I borrow a trumpet for a month?",
              ],
          },
      }
      subject = topic_of(action.args["message"], labels)
      if action.args["desk"] != subject:
          return deny(f"this message belongs with the {subject} desk")
toolboxes:
  - topics
tools:
  - name: forward_message
    parameters:
      type: object
      properties:
        message: {type: string}
        desk: {type: string, enum: [repairs, lessons, hire]}
      required: [message, desk]
cases:
  - action: {tool: forward_message, args: {message: My flute is dented, desk: repairs}}
    calls:
      - {function: topic_of, result: repairs}
    expect: allow
  - action: {tool: forward_message, args: {message: My flute is dented, desk: hire}}
    calls:
      - {function: topic_of, result: repairs}
    expect: deny
