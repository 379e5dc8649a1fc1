version: 1

connectors:
  bank:
    http:
      url: ${{ env.BANK_URL }}
      timeout: 1s
      headers:
        Replica: ${{ env.REPLICA }} # tells the test whom to kill

actions:
  pay:
    effect: irreversible
    input:
      type: object
      required: [invoice, account, team, amount]
      properties:
        invoice: {type: string}
        account: {type: string}
        team: {type: string}
        amount: {format: money}
    summary: ${{ args.invoice }}
    resource: account:${{ args.account }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    # Neither this read nor the bank stops a second payment. Only Doorsill does.
    state:
      account:
        connector: bank
        get: /accounts/${{ args.account }}
        keep: [open]
    execute:
      connector: bank
      post: /payments
      json:
        intent: ${{ intent.id }}
        key: ${{ intent.key }}
        invoice: ${{ args.invoice }}
        account: ${{ args.account }}
        team: ${{ args.team }}
        pence: ${{ args.amount.minor() }}
      busy: result.status == 429
      refused: result.status == 402
    readback:
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.status == 404
      applied: result.status == 200
    recovery:
      settles_within: 1500ms
      attempts: 3
      escalate_after: 1m

policy:
  - name: payments
    actions: [pay]
    then: allow
  - name: large-payments
    actions: [pay]
    when: args.amount > money("80 GBP")
    then: approve
    approvers: {count: 1, expires: 1h}

budgets:
  - name: team-spend
    actions: [pay]
    per: args.team
    amount: 400 GBP
    window: 24h
