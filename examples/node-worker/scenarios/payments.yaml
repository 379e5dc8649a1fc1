# Run these with: doorsill test --config examples/node-worker/doorsill.yaml
version: 1

world:
  # The contract reads no invoice, so only the grant limits the amount.
  grants:
    agent: {requestor: clerk, agent: payer, max_amount: 1000 GBP}
  facts:
    payments: {}
  # These fixtures answer as worker.js does. The bank does not deduplicate by reference.
  fixtures:
    bank:
      - request: {order: {reference: "{reference}", invoice: "{invoice}"}}
        effect: paid ${{ money(request.order.amount) }} for ${{ invoice }}
        set:
          payments:
            ${{ reference }}: {id: "PAY-${{ size(facts.payments) + 1 }}", status: settled, amount: "${{ request.order.amount }}"}
        result: {body: {status: 201, payment: &payment "${{ facts.payments[reference] }}"}}
      - request: {order: {reference: "{reference}"}}
        when: reference in facts.payments
        result: {body: {status: 200, payment: *payment}}
      - request: {}
        result: {ok: false, body: {status: 404}}

scenarios:
  - name: An invoice is paid once
    steps:
      - propose: payment.release
        args: &pay {invoice: INV-1001, amount: 500 GBP, beneficiary: acme}
        expect: {state: verified, result: {payment: PAY-1}}
      - propose: payment.release
        args: *pay
        expect: {duplicate: true}
      - propose: payment.release
        args: {<<: *pay, amount: 600 GBP}
        expect: {decision: blocked, reasons: already_done}
    ledger: &paid [paid 500.00 GBP for INV-1001]

  - name: More than the grant allows is not paid
    steps:
      - propose: payment.release
        args: {<<: *pay, amount: 5000 GBP}
        expect: {decision: blocked, reasons: amount_over_ceiling}
    ledger: []

  - name: The bank's refusal is final
    world:
      fixtures:
        bank:
          - {request: {order: {invoice: INV-1001}}, result: {ok: false, body: {status: 400}}}
    steps:
      - propose: payment.release
        args: *pay
        expect: {state: failed, attempts: 1}
    ledger: []

  - name: A worker that dies after paying is not asked to pay again
    steps:
      - fault: lose_reply
      - propose: payment.release
        args: *pay
        expect: {state: verified, attempts: 1}
    ledger: *paid

  - name: A lost order is given again once it can no longer arrive
    steps:
      - fault: lose_request
      - propose: payment.release
        args: *pay
      - wait: 2m
        expect: {state: unknown, attempts: 1}
      - wait: 2m
        expect: {state: verified, attempts: 2}
    ledger: *paid
