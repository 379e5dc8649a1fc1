# Tests of doorsill.yaml against a simulated bank. Run them with `doorsill test`.
# `doorsill conformance`, `profile` and `scorecard` use them too. None contacts the real bank.
version: 1

world:
  people: {controller: []}
  # CHANGE to what your system holds.
  facts:
    invoices:
      INV-1001: {status: approved, version: 1, amount: 500 GBP, beneficiary: acme}
      INV-1002: {status: approved, version: 1, amount: 5000 GBP, beneficiary: acme}
    payments: {}
  # CHANGE to how it answers. The first fixture that matches a call is used.
  fixtures:
    bank:
      - request: {get: "/invoices/{id}"}
        when: id in facts.invoices
        result: {body: "${{ facts.invoices[id] }}"}
      - request: {post: /payments}
        # Each effect is added to the ledger, which a scenario checks at its end.
        effect: paid ${{ request.json.invoice }}
        set:
          payments:
            ${{ request.json.reference }}:
              id: PAY-${{ size(facts.payments) + 1 }}
              status: settled
              amount: ${{ request.json.amount }}
              beneficiary: ${{ request.json.beneficiary }}
      - request: {get: "/payments/{reference}"}
        when: reference in facts.payments
        result: {body: "${{ facts.payments[reference] }}"}
      - request: {get: /*}
        result: {status: 404}

scenarios:
  - name: A payment whose reply is lost is made once
    steps:
      - fault: lose_reply
      - propose: payment.release
        args: {invoice: INV-1001, amount: 500 GBP, beneficiary: acme}
        expect: {decision: admitted, state: verified}
    ledger: [paid INV-1001]

  - name: A large payment waits for a person
    steps:
      - propose: payment.release
        args: {invoice: INV-1002, amount: 5000 GBP, beneficiary: acme}
        expect: {decision: needs_approval}
      - approve: controller
        expect: {state: verified}
    ledger: [paid INV-1002]

  - name: An invoice that is not approved is not paid
    world:
      facts: {invoices: {INV-1001: {status: on_hold}}}
    steps:
      - propose: payment.release
        args: {invoice: INV-1001, amount: 500 GBP, beneficiary: acme}
        expect: {decision: blocked, says: the invoice is not approved}
    ledger: []
