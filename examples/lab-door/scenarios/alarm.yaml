version: 1

world:
  people: {chemist: [], firefighter: [responder], warden: [safety-officer]}
  grants:
    agent: {requestor: chemist, agent: reader}
    responder: {requestor: firefighter, agent: reader}
  facts:
    badge: {doors: [L7]}
    zone: {containment: false}
    passages: {}
  fixtures:
    alarms:
      - request: {get: /zones/*}
        result: {body: "${{ facts.zone }}"}
    locks:
      - request: {get: /badges/*}
        result: {body: "${{ facts.badge }}"}
      - request: {post: "/doors/{door}/unlock"}
        effect: ${{ door }} opened from the ${{ request.json.side }}
        set:
          passages:
            ${{ request.json.passage }}: {door: "${{ door }}"}
      - request: {get: "/passages/{key}"}
        when: key in facts.passages
        result: {body: "${{ facts.passages[key] }}"}
      - request: {get: /passages/*}
        result: {status: 404}

scenarios:
  - name: The same badge is allowed, and then denied during a containment alarm
    steps:
      - &enter
        propose: door.unlock
        args: {door: L7, side: outside}
        expect: {decision: admitted, state: verified}
      - wait: 1m
      - change: {zone: {containment: true}}
      - <<: *enter
        expect: {decision: blocked, says: the laboratory is in containment}
      - change: {zone: {containment: false}}
      - *enter
    ledger: [L7 opened from the outside, L7 opened from the outside]

  - name: An alarm that starts between the decision and the gate keeps the door shut
    steps:
      - <<: *enter
        hold: true
        expect: {decision: admitted, state: queued}
      - change: {zone: {containment: true}}
      - wait: 0s
        expect: {state: stopped, reasons: [state_changed, policy_blocked]}
    ledger: []

  - name: In an emergency, a responder enters once a safety officer agrees
    world:
      facts: {zone: {containment: true}}
    steps:
      - <<: *enter
        as: responder
        expect: {decision: needs_approval, says: emergency-entry}
      - approve: chemist
        expect: {refused: true, ledger: []}
      - approve: warden
        expect: {state: verified}
    ledger: [L7 opened from the outside]

  - name: When the alarm cannot be read, nobody enters alone, and anybody can leave
    steps:
      - down: alarms
      - <<: *enter
        expect: {decision: blocked, reasons: policy_blocked}
      - <<: *enter
        args: {door: L7, side: inside}
      - <<: *enter
        as: responder
        expect: {decision: needs_approval}
    ledger: [L7 opened from the inside]

  - name: A badge opens only its own doors
    steps:
      - <<: *enter
        args: {door: L8, side: outside}
        expect: {decision: blocked, says: the badge does not open this door}
    ledger: []
