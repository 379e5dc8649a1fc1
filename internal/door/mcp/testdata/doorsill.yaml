# The tests fill in $URL and $PIN.
version: 1

connectors:
  notes:
    mcp:
      url: $URL
      headers:
        Authorization: Bearer ${{ env.SECRET }}

policy:
  - {name: all, actions: ["*"], then: allow}
  - {name: ask, actions: [notes.put, notes.add], when: args.text.startsWith("ask"), then: approve, approvers: {count: 1}}
  - {name: private, actions: [notes.count], when: args.key == "private", then: block}

actions:
  notes.get:
    description: Read a note.
    effect: read
    mcp: {name: get, title: Read}
    input: &key {type: object, required: [key], properties: {key: {type: string}}}
    resource: note:${{ args.key }}
    state: &state
      note: {connector: notes, tool: get, arguments: {key: "${{ args.key }}"}, keep: {text: result.text}}
    execute: {connector: notes, tool: get, arguments: "${{ args }}"}

  notes.put:
    effect: reversible
    mcp: {name: put, annotations: {destructiveHint: true}}
    input: &note {type: object, required: [key, text], properties: {key: {type: string}, text: {type: string}, n: {type: integer}}}
    resource: note:${{ args.key }}
    summary: Put ${{ args.text }}
    state: *state
    execute: {connector: notes, tool: put, pin: "$PIN", arguments: "${{ args }}", refused: result.text.startsWith("refused")}
    readback: &readback
      connector: notes
      tool: get
      arguments: {key: "${{ args.key }}"}
      absent: result.text != args.text
      applied: result.text == args.text
    repeat_after: 0s

  notes.add:
    effect: irreversible
    mcp: {name: add}
    input: *note
    execute: &add {connector: notes, tool: add, arguments: "${{ args }}"}
    readback: none

  notes.once:
    effect: irreversible
    input: *note
    identity: ${{ args.key }}
    execute: *add
    readback: none

  notes.strict:
    effect: reversible
    input: *note
    needs: [state_hash]
    resource: note:${{ args.key }}
    state: *state
    execute: *add
    readback: *readback

  notes.audited:
    effect: irreversible
    input: *note
    needs: [purpose]
    purposes: [audit]
    execute: *add
    readback: none

  notes.count:
    effect: read
    mcp:
      name: count
      output: {type: object, required: [n], properties: {n: {type: integer}}}
    input: *key
    execute: {connector: notes, tool: count, arguments: "${{ args }}"}
