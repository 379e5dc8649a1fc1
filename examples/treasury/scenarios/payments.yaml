# Run these with: doorsill test --config examples/treasury/doorsill.yaml
version: 1

world:
  people: {controller: [controller]}
  grants:
    agent: {requestor: clerk, agent: payer}
    second: {requestor: treasurer, agent: assistant}
  facts:
    invoices:
      INV-1001: {status: approved, version: 31, amount: 500 GBP, beneficiary: acme, due: "2030-02-01"}
      INV-1002: {status: approved, version: 7, amount: 5000 GBP, beneficiary: acme, due: "2030-02-01"}
    payments: {}
  # The first fixture that matches a call answers it.
  fixtures:
    erp:
      - request: {get: "/invoices/{id}"}
        when: id in facts.invoices
        result: {body: "${{ facts.invoices[id] }}"}
      - request: {get: /invoices/*}
        result: {status: 404}
      - request: {patch: "/invoices/{id}"}
        when: request.json.version == facts.invoices[id].version
        effect: ${{ id }} is due on ${{ request.json.due }}
        set:
          invoices:
            ${{ id }}: {due: "${{ request.json.due }}", version: "${{ request.json.version + 1 }}"}
      - request: {patch: /invoices/*}
        result: {status: 412}
    # Like the example bank, this fixture does not deduplicate by reference.
    bank:
      - request: {post: /payments}
        effect: paid ${{ money(request.json.amount) }} to ${{ request.json.beneficiary }} for ${{ request.json.invoice }}
        set:
          payments:
            ${{ request.json.reference }}:
              id: PAY-${{ size(facts.payments) + 1 }}
              status: settled
              amount: ${{ request.json.amount }}
              beneficiary: ${{ request.json.beneficiary }}
        result: {status: 201}
      - request: {get: "/payments/{reference}"}
        when: reference in facts.payments
        result: {body: "${{ facts.payments[reference] }}"}
      - request: {get: /payments/*}
        result: {status: 404}

scenarios:
  - name: An invoice is paid once, whoever proposes it again
    steps:
      - propose: payment.release
        args: &small {invoice: INV-1001, amount: 500 GBP, beneficiary: acme}
        expect: {decision: admitted, state: verified, result: {payment: PAY-1}}
      - wait: 7h
      - propose: payment.release
        as: second
        args: *small
        expect: {duplicate: true, state: verified}
    ledger: [paid 500.00 GBP to acme for INV-1001]

  - name: A large payment waits for a controller
    steps:
      - propose: payment.release
        args: &large {invoice: INV-1002, amount: 5000 GBP, beneficiary: acme}
        expect: {decision: needs_approval, ledger: []}
      - approve: clerk
        expect: {refused: true, state: awaiting_approval}
      - approve: controller
        expect: {state: verified}
    ledger: [paid 5000.00 GBP to acme for INV-1002]

  - name: An invoice that is marked a duplicate after approval is not paid
    steps:
      - propose: payment.release
        args: *large
      - change: {invoices: {INV-1002: {status: duplicate, version: 8}}}
      - approve: controller
        expect: {state: stopped, reasons: [state_changed, precondition_failed]}
    ledger: []

  - name: Only what the invoice says is paid
    world:
      facts: {invoices: {INV-1002: {status: on_hold}}}
    steps:
      - propose: payment.release
        args: {invoice: INV-1001, amount: 500 GBP, beneficiary: another}
        expect: {decision: blocked, says: amount or beneficiary differs}
      - propose: payment.release
        args: *large
        expect: {decision: blocked, says: the invoice is not approved}
      - propose: payment.release
        args: {invoice: INV-9999, amount: 1 GBP, beneficiary: acme}
        expect: {decision: blocked, reasons: invalid_arguments}
    ledger: []

  - name: A lost reply is read back, and not sent again
    steps:
      - fault: lose_reply
      - propose: payment.release
        args: *small
        expect: {state: verified, attempts: 1}
    ledger: [paid 500.00 GBP to acme for INV-1001]

  - name: A lost request is sent again only once it can no longer arrive
    steps:
      - fault: lose_request
      - propose: payment.release
        args: *small
        expect: {state: unknown}
      - propose: invoice.reschedule
        args: {invoice: INV-1001, due: "2030-03-01"}
        expect: {decision: paused, reasons: prior_unknown}
      - wait: 29s
        expect: {state: unknown, attempts: 1}
      - wait: 1m
        expect: {state: verified, attempts: 2}
    ledger: [paid 500.00 GBP to acme for INV-1001]

  - name: The day's budget is spent, and comes back the next day
    world:
      grants: {agent: {requestor: clerk, agent: payer, ttl: 2d}}
      facts: {invoices: {INV-1002: {amount: 19800 GBP}}}
    steps:
      - propose: payment.release
        args: {invoice: INV-1002, amount: 19800 GBP, beneficiary: acme}
      - approve: controller
      - propose: payment.release
        args: *small
        expect: {decision: blocked, reasons: budget_exhausted}
      - wait: 25h
      - propose: payment.release
        args: *small
        expect: {state: verified}
    ledger:
      - paid 19800.00 GBP to acme for INV-1002
      - paid 500.00 GBP to acme for INV-1001

  - name: A due date is moved, read, and put back
    steps:
      - propose: invoice.reschedule
        name: move
        args: {invoice: INV-1001, due: "2030-03-01"}
        expect: {state: verified}
      - propose: invoice.read
        args: {invoice: INV-1001}
        expect: {result: {due: "2030-03-01"}}
      - compensate: move
        expect: {state: verified}
    ledger:
      - INV-1001 is due on 2030-03-01
      - INV-1001 is due on 2030-02-01
