# The console's tests add these to the treasury example.
cases:
  statuses: {open: [approved, closed], approved: [closed], closed: []}

actions:
  terms.edit:
    description: Change the payment terms that are printed on an invoice.
    effect: reversible
    input: {required: [invoice, text], properties: {invoice: {type: string}, text: {type: string}, extra: {}}}
    resource: terms:${{ args.invoice }}
    summary: Rewrite the payment terms of ${{ args.invoice }}
    review:
      diff: '${{ diff("Payment terms\n\nPayment is due within 30 days.\nLate payment carries 2% a month.\n\nBank details\n\tSort code 20-00-00\n\tAccount 55779911\n", args.text) }}'
    execute: {connector: erp, post: /terms, json: "${{ args }}"}
    readback: none
  note.send:
    effect: irreversible
    input: {required: [text], properties: {text: {type: string}, extra: {}}}
    summary: Send ${{ args.text }}
    review: {text: "${{ args.text }}", extra: "${{ args.?extra }}"}
    execute: {connector: erp, post: /notes, json: "${{ args }}"}
    readback: none
  note.quote:
    effect: irreversible
    input: {required: [text], properties: {text: {type: string}}}
    state:
      invoice: {connector: erp, get: /invoices/INV-1001, keep: {quote: result.body.status + args.text}}
    review: {quote: "${{ state.invoice.quote }}"}
    execute: {connector: erp, post: /notes, json: "${{ args }}"}
    readback: none

policy:
  - {name: written-terms, actions: [terms.edit, note.*], then: approve, approvers: {role: controller, count: 2}}
  - name: very-large-payments
    actions: [payment.release]
    when: args.amount > money("10000 GBP")
    then: approve
    approvers: {role: controller, passkey: true}
