# The release that "doorsill demo" runs. examples/treasury/doorsill.yaml is the same, with comments.
version: 1

connectors:
  erp:
    http:
      url: ${{ env.?TREASURY_URL.orValue("http://127.0.0.1:7400") }}
  bank:
    http:
      url: ${{ env.?TREASURY_URL.orValue("http://127.0.0.1:7400") }}
      timeout: 10s

actions:
  payment.release:
    description: Pay an approved supplier invoice.
    effect: irreversible
    input:
      type: object
      required: [invoice, amount, beneficiary]
      properties:
        invoice: {type: string}
        amount: {format: money}
        beneficiary: {type: string}
    resource: invoice:${{ args.invoice }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    summary: Pay ${{ args.amount }} to ${{ args.beneficiary }} for ${{ args.invoice }}
    state:
      invoice:
        connector: erp
        get: /invoices/${{ args.invoice }}
        keep: [status, version, amount, beneficiary]
    require:
      - that: state.invoice.status == "approved"
        else: the invoice is not approved
      - that: args.amount == money(state.invoice.amount) && args.beneficiary == state.invoice.beneficiary
        else: amount or beneficiary differs from the invoice
    execute:
      connector: bank
      post: /payments
      json:
        reference: ${{ intent.key }}
        invoice: ${{ args.invoice }}
        invoice_version: ${{ state.invoice.version }}
        amount: ${{ args.amount }}
        beneficiary: ${{ args.beneficiary }}
      refused: result.status == 400
    readback:
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      applied: >-
        result.body.status == "settled" && money(result.body.amount) == args.amount
        && result.body.beneficiary == args.beneficiary
    returns:
      payment: ${{ result.body.id }}
    recovery:
      settles_within: 20s
      attempts: 5
      escalate_after: 2m

  invoice.read:
    description: Look up a supplier invoice.
    effect: read
    input:
      type: object
      required: [invoice]
      properties:
        invoice: {type: string}
    resource: invoice:${{ args.invoice }}
    execute:
      connector: erp
      get: /invoices/${{ args.invoice }}

  invoice.reschedule:
    description: Move the date on which an invoice is due.
    effect: reversible
    input:
      type: object
      required: [invoice, due]
      properties:
        invoice: {type: string}
        due: {type: string, pattern: '^\d{4}-\d{2}-\d{2}$'}
    resource: invoice:${{ args.invoice }}
    summary: Move ${{ args.invoice }} from ${{ state.invoice.due }} to ${{ args.due }}
    state:
      invoice:
        connector: erp
        get: /invoices/${{ args.invoice }}
        keep: [version, due]
    execute:
      connector: erp
      patch: /invoices/${{ args.invoice }}
      json:
        version: ${{ state.invoice.version }}
        due: ${{ args.due }}
      refused: result.status in [400, 404, 412]
    readback:
      connector: erp
      get: /invoices/${{ args.invoice }}
      absent: result.body.version == state.invoice.version
      applied: result.body.due == args.due
    recovery:
      conditional: true
    compensate:
      action: invoice.reschedule
      args:
        invoice: ${{ args.invoice }}
        due: ${{ state.invoice.due }}
      if: current.invoice.due == args.due

policy:
  - name: everyday-work
    actions: [payment.release, invoice.read, invoice.reschedule]
    then: allow
  - name: large-payments
    actions: [payment.release]
    when: args.amount > money("1000 GBP")
    then: approve
    approvers: {role: controller, count: 1, expires: 1h}

budgets:
  - name: daily-spend
    actions: [payment.release]
    per: requestor.id
    amount: 20000 GBP
    window: 24h
