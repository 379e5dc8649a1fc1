# One effect of the benchmark, with a grant, policy, a budget and evidence.
version: 1

connectors:
  target:
    concurrency: 64
    http:
      url: ${{ env.TARGET }}

actions:
  pay:
    effect: irreversible
    input:
      required: [invoice, amount]
      properties:
        invoice: {type: string}
        amount: {format: money}
    resource: invoice:${{ args.invoice }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    state:
      invoice: {connector: target, get: "/invoices/${{ args.invoice }}", keep: [status, version]}
    require:
      - {that: state.invoice.status == "approved", else: the invoice is not approved}
    execute:
      connector: target
      post: /payments/${{ args.invoice }}
      json: {key: "${{ intent.key }}", version: "${{ state.invoice.version }}", amount: "${{ args.amount }}"}
    readback:
      connector: target
      get: /payments/${{ args.invoice }}
      absent: result.status == 404
      applied: result.body.status == "settled"

policy:
  - {name: pay, actions: [pay], then: allow}
  - {name: large, actions: [pay], when: args.amount > money("1000 GBP"), then: approve}

budgets:
  - {name: spend, actions: [pay], per: requestor.id, amount: 1000000000 GBP, window: 24h}
