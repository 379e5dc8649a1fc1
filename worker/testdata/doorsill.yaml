version: 1
connectors:
  bank:
    external:
      timeout: ${{ env.TIMEOUT }}
actions:
  pay:
    effect: irreversible
    input: {type: object}
    execute:
      connector: bank
      order: {pay: everyone}
    readback: none
    recovery: {attempts: 1}
policy:
  - {name: all, actions: [pay], then: allow}
