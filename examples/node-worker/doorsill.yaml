# The server never calls the bank. worker.js receives each work order and makes the call.
version: 1

connectors:
  bank:
    external:
      timeout: 10s

actions:
  payment.release:
    description: Pay a supplier invoice.
    effect: irreversible
    input:
      type: object
      required: [invoice, amount, beneficiary]
      properties:
        invoice: {type: string}
        amount: {format: money}
        beneficiary: {type: string}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    execute:
      connector: bank
      order:
        reference: ${{ intent.key }}
        invoice: ${{ args.invoice }}
        amount: ${{ args.amount }}
        beneficiary: ${{ args.beneficiary }}
      refused: result.body.status == 400
    readback:
      connector: bank
      order:
        reference: ${{ intent.key }}
      absent: result.body.status == 404
      applied: result.body.payment.status == "settled" && money(result.body.payment.amount) == args.amount
    returns:
      payment: ${{ result.body.payment.id }}
    recovery:
      settles_within: 2m

policy:
  - name: pay-invoices
    actions: [payment.release]
    then: allow
