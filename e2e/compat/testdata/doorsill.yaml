# The release of the story. Whatever could run out lasts a hundred years.
version: 1

connectors:
  bank:
    http:
      url: ${{ env.BANK }}
      headers:
        Authorization: Bearer ${{ env.BANK_TOKEN }}
  courier:
    external: {timeout: 36500d}

cases:
  statuses: {open: [approved], approved: []}
  claims:
    terms:
      schema: {required: [most], properties: {most: {format: money}}}

actions:
  pay:
    effect: irreversible
    input:
      required: [invoice, amount]
      properties:
        invoice: {type: string}
        amount: {format: money}
        memo: {type: string}
    resource: invoice:${{ args.invoice }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    summary: Pay ${{ args.amount }} for ${{ args.invoice }}
    sensitive: [args.memo]
    state:
      invoice: {connector: bank, get: "/invoices/${{ args.invoice }}", keep: [status, version]}
    require:
      - that: state.invoice.status == "approved"
        else: the invoice is not approved
      - that: claims.all(c, args.amount <= money(c.content.most))
        else: the terms allow less
    execute:
      connector: bank
      post: /entries
      json:
        key: ${{ intent.key }}
        name: ${{ args.invoice }}
        amount: ${{ args.amount.minor() }}
        version: ${{ state.invoice.version }}
      refused: result.status == 400
    readback: &readback
      connector: bank
      get: /entries/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      applied: result.body.status == "settled"
    recovery: &patient {queued_for: 36500d, pending_for: 36500d, escalate_after: 36500d}

  ship:
    effect: irreversible
    input: {required: [parcel], properties: {parcel: {type: string}}}
    identity: ${{ args.parcel }}
    execute: {connector: courier, order: {parcel: "${{ args.parcel }}"}}
    readback: *readback
    recovery: *patient

  note:
    effect: reversible
    input: {required: [text], properties: {text: {type: string}}}
    resource: invoice:${{ args.text }}
    execute: {connector: bank, post: /entries, json: {key: "${{ intent.key }}", name: "${{ args.text }}"}}
    readback: none
    compensate: {action: note, args: {text: "undo ${{ args.text }}"}}

  look:
    effect: read
    input: {required: [invoice], properties: {invoice: {type: string}}}
    execute: {connector: bank, get: "/invoices/${{ args.invoice }}"}

policy:
  - {name: everyday, actions: ["*"], then: allow}
  - name: large
    actions: [pay]
    when: args.amount > money("1000 GBP")
    then: approve
    approvers: {role: controller, count: 1, expires: 36500d}
  - name: very-large
    actions: [pay]
    when: args.amount > money("2500 GBP")
    then: approve
    approvers: {role: controller, count: 2, expires: 36500d}

budgets:
  - {name: spend, actions: [pay], per: requestor.id, amount: 10000 GBP, window: 36500d}
