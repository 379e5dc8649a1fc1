version: 1
connectors:
  erp: {http: {url: ERP_URL}}
  bank: {mcp: {url: BANK_URL}}
actions:
  payment.release:
    effect: irreversible
    input: {required: [invoice], properties: {invoice: {type: string}}}
    identity: ${{ args.invoice }}
    state:
      invoice: {connector: erp, get: "/invoices/${{ args.invoice }}", keep: [status, version]}
    require:
      - {that: state.invoice.status == "approved", else: the invoice is not approved}
    execute:
      connector: bank
      tool: pay
      arguments: {reference: "${{ intent.key }}", invoice: "${{ args.invoice }}", version: "${{ state.invoice.version }}"}
      refused: result.text == "the invoice has changed"
    readback:
      connector: bank
      tool: find
      arguments: {reference: "${{ intent.key }}"}
      absent: result.body.invoice == ""
      applied: result.body.invoice == args.invoice
policy:
  - {name: payments, actions: [payment.release], then: approve}
