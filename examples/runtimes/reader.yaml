# A release for a read-only assistant. It needs no state, readback, approver, case or run.
version: 1

connectors:
  erp:
    http:
      url: ${{ env.?TREASURY_URL.orValue("http://127.0.0.1:7400") }}

actions:
  invoice.read:
    description: Look up a supplier invoice.
    effect: read
    input:
      required: [invoice]
      properties:
        invoice: {type: string}
    execute:
      connector: erp
      get: /invoices/${{ args.invoice }}

policy:
  - {name: reads, actions: [invoice.read], then: allow}
