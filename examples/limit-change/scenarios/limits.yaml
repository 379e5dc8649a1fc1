# Run these with: doorsill test --config examples/limit-change/doorsill.yaml
version: 1

world:
  grants:
    agent: {requestor: reviewer, agent: limits, case: case-17, resources: "account:GB-42", max_amount: 2500 GBP}
  cases:
    case-17:
      status: approved
      data: {account: GB-42, approved_limit: 1800 GBP, previous_limit: 1000 GBP}
      claims:
        - {id: policy-44, kind: limits-policy, purposes: [limit-review], content: {max_limit: 2500 GBP}}
  facts:
    account: {version: 4, limit: 1000 GBP, reference: ""}
  fixtures:
    accounts:
      - request: {get: /accounts/GB-42}
        result: {body: "${{ facts.account }}"}
      - request: {post: /accounts/GB-42/limit}
        when: request.json.version == facts.account.version
        effect: the limit is ${{ money(request.json.limit) }}
        set:
          account:
            version: ${{ facts.account.version + 1 }}
            limit: ${{ request.json.limit }}
            reference: ${{ request.json.reference }}
      - request: {post: /accounts/GB-42/limit}
        result: {status: 412}

scenarios:
  - name: The approved limit is set, and can be undone
    steps:
      - &change
        propose: limit.change
        name: change
        args: {account: GB-42, limit: 1800 GBP}
        purpose: limit-review
        case: case-17
        claims: [policy-44]
        expect: {decision: admitted, state: verified}
      - compensate: change
        expect: {state: verified}
    ledger: [the limit is 1800.00 GBP, the limit is 1000.00 GBP]

  - name: Every reason against a bad proposal is given
    world:
      cases:
        case-17:
          status: approved
          data: {account: GB-42, approved_limit: 1800 GBP, previous_limit: 1000 GBP}
          claims:
            - {id: policy-44, kind: limits-policy, purposes: [analysis], content: {max_limit: 2500 GBP}, valid_until: "2030-01-07T10:00:00Z"}
    steps:
      - put_case: {id: case-17, status: approved, data: {account: GB-42, approved_limit: 1700 GBP, previous_limit: 1000 GBP}}
      - wait: 2h
      - <<: *change
        args: {account: GB-42, limit: 6000 GBP}
        case_version: 1
        expect:
          decision: blocked
          reasons: [amount_over_ceiling, case_stale, claim_expired, claim_purpose, precondition_failed]
    ledger: []

  - name: A policy that is superseded before the gate stops the change
    steps:
      - <<: *change
        hold: true
        expect: {state: queued}
      - add_claim: {case: case-17, id: policy-45, supersedes: policy-44, kind: limits-policy, purposes: [limit-review], content: {max_limit: 1500 GBP}}
      - wait: 0s
        expect: {state: stopped, reasons: claim_superseded}
    ledger: []

  - name: A request that arrives after its resend changes nothing more
    steps:
      - fault: arrive_late
      - <<: *change
        expect: {state: unknown}
      - wait: 1m
        expect: {state: verified, attempts: 2}
    ledger: [the limit is 1800.00 GBP]

  - name: The undo leaves a later change alone
    steps:
      - *change
      - change: {account: {version: 9, limit: 2000 GBP}}
      - compensate: change
        expect: {decision: blocked, says: cannot be undone as things stand}
    ledger: [the limit is 1800.00 GBP]
