# The release that every transcript starts from, and changes by "with".
version: 1
connectors:
  erp: {http: {url: "http://erp.test", timeout: 10s}}
  bank: {http: {url: "http://bank.test", timeout: 10s}}
  teller: {external: {timeout: 10s}}
actions:
  pay: &pay
    effect: irreversible
    input:
      required: [invoice]
      properties:
        invoice: {type: string}
        amount: {format: money, default: 500 GBP}
        memo: {type: string}
    resource: invoice:${{ args.invoice }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    state:
      invoice: &record
        connector: erp
        get: /records/${{ args.invoice }}
        keep: [status, version, secret]
    require:
      - that: state.invoice.status == "approved"
    execute:
      connector: bank
      post: /effects
      json:
        key: ${{ intent.key }}
        name: ${{ args.invoice }}
      busy: result.status == 429
      refused: result.status in [402, 412]
    readback: &readback
      connector: bank
      get: /effects/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      rejected: result.body.status == "declined"
      applied: result.body.status == "settled"
    recovery: {settles_within: 60s}
  express: *pay
  set:
    effect: reversible
    input:
      required: [account, value]
      properties: {account: {type: string}, value: {type: string}}
    resource: account:${{ args.account }}
    state:
      account:
        connector: erp
        get: /records/${{ args.account }}
        keep: [value, version]
    execute:
      connector: bank
      post: /effects
      json:
        key: ${{ intent.key }}
        name: ${{ args.value }}@${{ state.account.version }}
        account: ${{ args.account }}
        value: ${{ args.value }}
    readback: *readback
    recovery: {settles_within: 60s}
    compensate:
      action: set
      args:
        account: ${{ args.account }}
        value: ${{ state.account.value }}
      if: current.account.value == args.value
  note:
    effect: irreversible
    input:
      properties: {text: {type: string}}
    execute:
      connector: bank
      post: /effects
      json:
        key: ${{ intent.key }}
        name: ${{ args.text }}
      refused: result.status == 402
    readback: none
  look:
    effect: read
    input:
      properties: {invoice: {type: string}}
    resource: invoice:${{ args.invoice }}
    execute:
      connector: erp
      get: /records/${{ args.invoice }}
    returns: ${{ result.body.status }}
policy:
  - {name: all, actions: ["*"], then: allow}
  - name: large
    actions: [pay]
    when: args.amount > money("1000 GBP")
    then: approve
    approvers: {role: controller, expires: 30m}
