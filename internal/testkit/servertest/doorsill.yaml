version: 1

connectors:
  bank:
    http:
      url: ${{ env.TARGET }}/bank
      headers:
        Authorization: Bearer ${{ env.SECRET }}
  narrow:
    concurrency: 2
    http:
      url: ${{ env.TARGET }}/narrow
  paced:
    rate: 10/s
    http:
      url: ${{ env.TARGET }}/paced
  courier:
    external: {timeout: 1m}

actions:
  pay:
    effect: irreversible
    input:
      type: object
      required: [invoice, account, amount]
      properties:
        invoice: {type: string}
        account: {type: string}
        amount: {format: money}
    resource: account:${{ args.account }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    state:
      account: {connector: bank, post: /echo, json: "${{ args.account }}", keep: [body, authorization]}
    execute:
      connector: bank
      post: /effects
      json: {key: "${{ intent.key }}", name: "${{ args.invoice }}", fence: "${{ args.account }}"}
    readback:
      connector: bank
      get: /effects/${{ intent.key }}
      absent: result.status == 404
      applied: result.ok

  note:
    effect: reversible
    input: {type: object, required: [text], properties: {text: {type: string}, data: {}, count: {type: integer}}}
    execute: {connector: bank, post: /effects, json: {name: "${{ args.text }}"}}
    readback: none
    compensate: {action: note, args: {text: undone}}

  look:
    effect: read
    input: {type: object, properties: {data: {}}}
    execute: {connector: bank, post: /echo, json: {data: "${{ args.?data }}"}}

  narrow:
    effect: irreversible
    input: {type: object, required: [text], properties: {text: {type: string}}}
    execute: {connector: narrow, post: /effects, json: {name: "${{ args.text }}"}}
    readback: none

  paced:
    effect: irreversible
    input: {type: object, required: [text], properties: {text: {type: string}}}
    execute: {connector: paced, post: /effects, json: {name: "${{ args.text }}"}}
    readback: none

  ship:
    effect: irreversible
    input: {type: object, required: [text], properties: {text: {type: string}}}
    execute: {connector: courier, order: {parcel: "${{ args.text }}"}}
    readback: none

policy:
  - {name: all, actions: ["*"], then: allow}
  - name: large
    actions: [pay]
    when: args.amount > money("500 GBP")
    then: approve
    approvers: {role: controller, count: 2}

budgets:
  - {name: spend, actions: [pay], amount: 2000 GBP, window: 24h}
