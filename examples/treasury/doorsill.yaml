# Governs the example ERP and bank. Start them with: go run ./examples/treasury/serve
version: 1

connectors:
  # The system of record for invoices.
  erp:
    http:
      url: ${{ env.?TREASURY_URL.orValue("http://127.0.0.1:7400") }}
  # A real bank would get a credential here, and the agent would hold none.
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
    # One payment per invoice, however often and by whomever it is proposed.
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    summary: Pay ${{ args.amount }} to ${{ args.beneficiary }} for ${{ args.invoice }}
    # Read for the decision, and again just before the send. A change in between stops the payment.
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
      # Only this answer proves that nothing was paid. Any other failure leaves doubt.
      refused: result.status == 400
    # Only the bank's record proves a payment; its reply does not. A reversed payment passes none of
    # these tests, so it goes to a person.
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
    # This bank does not deduplicate by reference, so there is no dedupes_for. A payment is
    # resent only if it is still absent once the first request can no longer arrive.
    recovery:
      settles_within: 20s
      attempts: 5
      escalate_after: 2m

  # A read passes the same grant and policy, and is recorded, but makes no intent.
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
    # The same resource as a payment, so neither is sent while the other is in doubt.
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
    # The ERP checks the version, so a resend cannot take effect twice.
    recovery:
      conditional: true
    # The undo puts the old date back, unless someone has set another since.
    compensate:
      action: invoice.reschedule
      args:
        invoice: ${{ args.invoice }}
        due: ${{ state.invoice.due }}
      if: current.invoice.due == args.due

# Anything that no rule allows is blocked. If several rules match, the strictest wins.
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
