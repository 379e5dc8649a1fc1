# Run these with: doorsill test --config examples/runtimes/reader.yaml
version: 1

world:
  fixtures:
    erp:
      - request: {get: /invoices/INV-1001}
        result: {body: {status: approved, version: 31, beneficiary: acme}}
      - request: {get: /invoices/*}
        result: {status: 404}

scenarios:
  - name: An invoice is read
    steps:
      - propose: invoice.read
        args: &invoice {invoice: INV-1001}
        expect: {decision: admitted, result: {status: approved}}
    ledger: []

  - name: A read that the ERP cannot answer says why
    steps:
      - propose: invoice.read
        args: {invoice: INV-9999}
        expect: {says: HTTP 404}
      - down: erp
      - propose: invoice.read
        args: *invoice
        expect: {says: it cannot be reached}
    ledger: []

  - name: An argument cannot lead out of the invoices
    steps:
      - propose: invoice.read
        args: {invoice: ".."}
        expect: {decision: blocked, reasons: invalid_arguments}
    ledger: []
