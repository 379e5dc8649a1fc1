# Run these with: doorsill test --config examples/covenant-waiver/doorsill.yaml
version: 1

world:
  people: {officer: [credit-officer]}
  grants:
    agent: {requestor: banker, agent: reasoner}
    successor: {requestor: banker, agent: successor}
    specialist: {requestor: banker, agent: specialist, actions: [certificate.read]}
  cases:
    case-7:
      status: open
      data: {facility: FAC-7}
      claims:
        - {id: figures, kind: financials, purposes: [covenant-review], content: {leverage: "3.8"}}
        - {id: opinion, kind: risk-opinion, purposes: [covenant-review], content: {recommends: waive}}
  facts:
    certificate: {quarter: 2030-Q1, leverage: "3.8", covenant: "3.5"}
    waivers: {}
    tasks: {}
  # Neither system deduplicates requests.
  fixtures:
    loans:
      - request: {get: /facilities/FAC-7/certificate}
        result: {body: "${{ facts.certificate }}"}
      - request: {post: /waivers}
        effect: waived ${{ request.json.facility }} for ${{ request.json.quarter }}
        set: {waivers: {"${{ request.json.reference }}": "${{ request.json }}"}}
      - request: {get: "/waivers/{reference}"}
        when: reference in facts.waivers
        result: {body: "${{ facts.waivers[reference] }}"}
      - request: {get: "*"}
        result: {status: 404}
      - request: {post: /payments}
        effect: paid a fee to ${{ request.json.payee }}
    specialist:
      - request: {send: {key: "{key}"}}
        effect: asked about ${{ request.send.data.facility }}
        set: {tasks: {"${{ key }}": completed}}
        result: {state: submitted}
      - request: {task: {key: "{key}"}}
        when: key in facts.tasks
        result: {state: "${{ facts.tasks[key] }}", text: I advise a waiver.}
      - request: {task: {}}
        result: {ok: false, state: no_task}

scenarios:
  - name: The specialist is asked once, though the reply is lost
    steps:
      - propose: certificate.read
        args: {facility: FAC-7}
        expect: {result: {leverage: "3.8"}}
      - fault: lose_reply
      - propose: analysis.request
        args: {facility: FAC-7}
        purpose: covenant-review
        case: case-7
        claims: [figures]
        expect: {state: verified, attempts: 1, result: {report: I advise a waiver.}}
    ledger: [asked about FAC-7]

  - name: A waiver rests on both claims, and waits for a credit officer
    steps:
      - &waive
        propose: waiver.record
        args: {facility: FAC-7, quarter: 2030-Q1}
        purpose: covenant-review
        case: case-7
        claims: [figures, opinion]
        expect: {decision: needs_approval}
      - approve: banker
        expect: {refused: true, ledger: []}
      - approve: officer
        expect: {state: verified}
    ledger: [waived FAC-7 for 2030-Q1]

  - name: No waiver is made without an opinion, or against one
    steps:
      - <<: *waive
        claims: [figures]
        expect: {decision: blocked, says: must cite a claim of the kind risk-opinion}
      - add_claim: {case: case-7, id: second-opinion, supersedes: opinion, kind: risk-opinion, purposes: [covenant-review], content: {recommends: enforce}}
      - <<: *waive
        expect: {decision: blocked, reasons: [claim_superseded, approval_required]}
      - <<: *waive
        claims: [figures, second-opinion]
        expect: {decision: blocked, says: the specialist advises against it}
    ledger: []

  - name: A certificate that is restated after the review stops the waiver
    steps:
      - *waive
      - change: {certificate: {leverage: "4.6"}}
      - approve: officer
        expect: {state: stopped, says: the certificate has been restated}
    ledger: []

  - name: Another runtime takes up a waiver that is in doubt, and sends nothing
    world:
      facts: {broken: true}
      fixtures:
        loans:
          - {request: {get: /waivers/*}, when: facts.broken, result: {status: 503}}
    steps:
      - *waive
      - fault: lose_reply
      - approve: officer
        expect: {state: unknown}
      - <<: *waive
        as: successor
        expect: {decision: paused, reasons: prior_unknown}
      - change: {broken: false}
      - wait: 1m
        expect: {state: verified, attempts: 1}
    ledger: [waived FAC-7 for 2030-Q1]

  - name: The reasoner may pay a fee, and the specialist may not
    steps:
      - propose: fee.pay
        as: specialist
        args: {payee: specialist}
        expect: {decision: blocked, reasons: unknown_action}
      - propose: fee.pay
        args: {payee: valuer}
        expect: {state: reported}
    ledger: [paid a fee to valuer]

  - name: A fee cannot be read back, so a lost reply goes to a person
    steps:
      - fault: lose_reply
      - propose: fee.pay
        args: {payee: valuer}
        expect: {state: escalated, attempts: 1}
    ledger: [paid a fee to valuer]
