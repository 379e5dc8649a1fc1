# yaml-language-server: $schema=doorsill.schema.json
#
# This governs one action: a payment at the practice bank that `doorsill demo bank` runs.
# To put your own API behind Doorsill, follow the comments that say CHANGE.
# `doorsill check` finds errors, and `doorsill try` shows a decision without sending.
version: 1

connectors:
  bank:
    http:
      # CHANGE to your API.
      url: http://127.0.0.1:7400
      timeout: 10s
      # CHANGE: give Doorsill the credential, and take it away from the agent.
      # headers:
      #   Authorization: Bearer ${{ env.BANK_TOKEN }}

actions:
  payment.release:
    description: Pay an approved supplier invoice.
    effect: irreversible # or reversible, or read

    # CHANGE to your arguments, as JSON Schema. A field that is not declared is refused.
    input:
      type: object
      required: [invoice, amount, beneficiary]
      properties:
        invoice: {type: string}
        amount: {format: money}
        beneficiary: {type: string}

    # The resource that it changes. A grant can be limited to some resources.
    resource: invoice:${{ args.invoice }}
    # Proposals with the same identity are duplicates: one payment per invoice, whoever asks.
    identity: ${{ args.invoice }}
    # The amount that grant limits and budgets count. Remove it, and the budget, if no money moves.
    amount: ${{ args.amount }}
    # The first line that an approver sees.
    summary: Pay ${{ args.amount }} to ${{ args.beneficiary }} for ${{ args.invoice }}

    # CHANGE to the facts that the decision depends on. They are read again just before
    # the send, and if they have changed, nothing is sent.
    state:
      invoice:
        connector: bank
        get: /invoices/${{ args.invoice }}
        keep: [status, version, amount, beneficiary]
    require:
      - that: state.invoice.status == "approved"
        else: the invoice is not approved
      - that: args.amount == money(state.invoice.amount) && args.beneficiary == state.invoice.beneficiary
        else: amount or beneficiary differs from the invoice

    # CHANGE to the request that makes the change. intent.key is the same for every attempt.
    execute:
      connector: bank
      post: /payments
      json:
        reference: ${{ intent.key }}
        invoice: ${{ args.invoice }}
        invoice_version: ${{ state.invoice.version }}
        amount: ${{ args.amount }}
        beneficiary: ${{ args.beneficiary }}
      # Match only responses that prove nothing happened. After any other failure the outcome is unknown.
      refused: result.status == 400

    # CHANGE to the read that shows the effect. If there is none, write `readback: none`
    # and remove returns; an intent then ends as reported, never as verified.
    readback:
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      applied: >-
        result.body.status == "settled" && money(result.body.amount) == args.amount
        && result.body.beneficiary == args.beneficiary
    # What the agent gets back.
    returns:
      payment: ${{ result.body.id }}

    # CHANGE to what is true of your API. Without these, a request in doubt is never resent.
    recovery:
      # This long after the timeout, a request can no longer arrive or be missed by the readback.
      settles_within: 2m
      # Only if your API drops a repeated intent.key. The practice bank would pay twice.
      # dedupes_for: 24h

# An action that no rule allows is blocked. If several rules match, the strictest wins.
policy:
  - name: pay-approved-invoices
    actions: [payment.release]
    then: allow
  - name: large-payments
    actions: [payment.release]
    when: args.amount > money("1000 GBP")
    then: approve
    # Any enrolled person except the requestor. Add `role: controller` to require that role.
    approvers: {count: 1, expires: 1h}

budgets:
  - name: daily-spend
    actions: [payment.release]
    per: requestor.id
    amount: 20000 GBP
    window: 24h
